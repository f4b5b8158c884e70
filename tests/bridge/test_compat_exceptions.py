"""tests/conformance/test_mlagents_envs.py holds the real package to the same table."""

import os
import pickle
import subprocess
import sys

import pytest

from sparring_bridge import compat
from sparring_bridge.compat import logging_util
from sparring_bridge.compat.adapter import BaseEnvAdapter
from sparring_mock.compat import MockEnvironment
from sparring_mock.player.launcher import write_build
from tests.support.data import ROOT
from tests.support.failures import FAILURES, raised
from tests.support.wire import Play, free_port, next_steps, zeros_for

SLOW = {"a pause"}


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=[pytest.mark.slow] * (case in SLOW)) for case in FAILURES]
)
def test_a_failure_raises_what_mlagents_envs_raises(case):
    expected, failure = FAILURES[case]
    assert raised("sparring_bridge.compat", failure) == expected


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("raise SystemExit(3)", "UnityEnvironmentException"),
        ("import time; time.sleep(60)", "UnityTimeOutException"),
    ],
)
def test_the_constructor_reports_a_build_that_never_connects(program, expected, tmp_path):
    (tmp_path / "Game.py").write_text(program, "utf-8")
    timeout = 0.2 if "sleep" in program else 30
    build = str(tmp_path / "Game")
    assert raised(compat.__name__, lambda script: script.open(build, 0, 0, timeout_wait=timeout)) == expected


@pytest.mark.slow
def test_a_build_that_hangs_or_crashes_while_stepping(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    for fault, expected in ("crash", "UnityEnvironmentException"), ("hang", "UnityTimeOutException"):
        options = [f"--option=fault={fault}", "--option=at=1"]
        build = str(write_build(tmp_path / fault, "tests.support.games:Faulty", options))

        def fail(script, build=build):
            env = script.open(build, base_port=0, timeout_wait=8)
            try:
                env.reset()
                env.step()
            finally:
                env.close()

        assert raised(compat.__name__, fail) == expected


def test_programs_that_catch_one_class_or_start_unity_later_still_work():
    for kind in compat.UnityTimeOutException, compat.UnityWorkerInUseException:
        assert issubclass(kind, compat.UnityEnvironmentException)
    assert "worker 3, 5008," in str(pickle.loads(pickle.dumps(compat.UnityWorkerInUseException(3, 5008))))
    env = compat.UnityEnvironment(base_port=(port := free_port()), wait=False)
    Play(port)
    env.reset()
    assert list(env.behavior_specs) == ["Reach?team=0"]
    env.close()


def test_a_trainer_still_gets_the_frame_that_would_stop_a_script():
    env = BaseEnvAdapter(MockEnvironment("tests.support.games:Faulty", {"fault": "nan", "at": 1}))
    env.send(zeros_for(env, next_steps(env)))
    (steps,) = next_steps(env).steps.values()
    assert str(steps.observations[0][7, 3]) == "nan"


def test_only_the_wrapper_needs_gymnasium():
    program = (
        "import sys; sys.modules['gymnasium'] = sys.modules['torch'] = None\n"
        "from sparring_bridge.compat import *\nprint(UnityEnvironment.API_VERSION)\n"
        "from sparring_bridge.compat import UnityToGymWrapper"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.strip() == "1.5.0" and "gymnasium" in done.stderr.splitlines()[-1]


def test_the_log_level_reaches_earlier_and_later_loggers(monkeypatch):
    monkeypatch.setattr(logging_util, "_loggers", set())
    earlier = logging_util.get_logger("earlier")
    logging_util.set_log_level(logging_util.ERROR)
    try:
        assert earlier.level == logging_util.get_logger("later").level == logging_util.ERROR
    finally:
        logging_util.set_log_level(logging_util.NOTSET)
        for logger in logging_util._loggers:
            logger.removeHandler(logging_util._handler)
