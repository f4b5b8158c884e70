import dataclasses
import sys

import psutil
import pytest

from sparring_bridge.core.pool import Pool
from sparring_bridge.core.steps import SOURCE_SHIFT
from sparring_bridge.errors import PlayerError
from sparring_bridge.unity import Build, LaunchOptions, RestartLimits
from sparring_bridge.unity.executables import find_command
from sparring_bridge.wire.server import make_poller
from sparring_mock.player.launcher import write_build
from tests.support.commands import FAULTY, is_running
from tests.support.data import ROOT
from tests.support.wire import PATIENCE, next_steps, serve_until, wait_until, zeros_for


@pytest.fixture
def faulty(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    return lambda name="build", **options: write_build(
        tmp_path / name, FAULTY, [f"--option={key}={value}" for key, value in options.items()]
    )


def script(folder, body):
    path = folder / "player.py"
    path.write_text(
        f"import os, sys, time\nlog = open(sys.argv[sys.argv.index('-logFile') + 1], 'w')\n{body}", "utf-8"
    )
    return path


def test_a_crashed_build_is_restarted_and_its_last_words_are_shown(faulty, tmp_path, caplog):
    launch = LaunchOptions(faulty(fault="crash", at=3, once=tmp_path / "spent"), log_folder=tmp_path)
    with Build(launch, 0) as build:
        serve_until(build, lambda: "Restarting" in caplog.text)
        assert next_steps(build).steps
    assert "exited with code 3 while stepping" in caplog.text
    assert "NullReferenceException" in caplog.text and "| Playing tests.support" in caplog.text
    assert {path.name for path in tmp_path.glob("*.log")} == {"Player-0.log", "Player-0.1.log"}


def test_a_hung_build_is_ended_and_restarted(faulty, tmp_path, caplog):
    launch = LaunchOptions(faulty(fault="hang", at=3, once=tmp_path / "spent"), timeout=PATIENCE)
    with Build(launch, 0) as build:
        build.send(zeros_for(build, next_steps(build)))
        hung = [
            p for p in psutil.Process().children(recursive=True) if str(tmp_path) in " ".join(p.cmdline())
        ]
        build._launch = dataclasses.replace(launch, timeout=2)  # starting may take longer than that
        serve_until(build, lambda: "Restarting" in caplog.text)
        build._launch = launch
        assert hung
        wait_until(lambda: not any(map(is_running, hung)))
        assert next_steps(build).steps
    assert "hung while stepping: nothing came for 2 s" in caplog.text


def test_restarts_stop_at_the_limit(tmp_path, caplog):
    launch = LaunchOptions(script(tmp_path, "print('No GPU found', file=log); sys.exit(1)"))
    with Build(launch, 0) as build, pytest.raises(PlayerError) as failure:
        serve_until(build, lambda: False)
    assert caplog.text.count("Restarting") == 1
    for words in (
        "exited with code 1 before it connected",
        "restarts_rate_limit_n is 1 in 60 s",
        "No GPU found",
    ):
        assert words in str(failure.value)


@pytest.mark.parametrize(
    ("limits", "earlier", "refusal"),
    [
        (RestartLimits(), [], None),
        (RestartLimits(), [939], None),
        (RestartLimits(), [941], "restarts_rate_limit_n is 1 in 60 s"),
        (RestartLimits(), [0] * 10, "max_lifetime_restarts is 10"),
        (RestartLimits(lifetime=0), [], "max_lifetime_restarts is 0"),
        (RestartLimits(-1, -1), [999] * 99, None),
    ],
)
def test_restart_limits(limits, earlier, refusal):
    assert limits.refusal(earlier, now=1000) == refusal


def test_a_build_gets_unitys_flags_and_no_proxy_and_is_ended_if_it_never_connects(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "intranet")
    body = "print(sys.argv[1:], os.environ['no_proxy'], file=log, flush=True); time.sleep(600)"
    launch = LaunchOptions(
        script(tmp_path, body), ["--level", "a b"], no_graphics=True, log_folder=tmp_path, timeout=0.1
    )
    with Build(launch, 0) as build, pytest.raises(PlayerError, match="hung before it connected") as failure:
        wait_until(lambda: any(log.stat().st_size for log in tmp_path.glob("*.log")))
        serve_until(build, lambda: False)
    assert f"['-nographics', '-batchmode', '--mlagents-port', '{build.port}', '-logFile'" in str(
        failure.value
    )
    assert "'--level', 'a b'] intranet,localhost,127.0.0.1" in str(failure.value)


def test_a_pool_keeps_agents_apart_and_does_not_wait_for_a_stalled_build(faulty):
    poller = make_poller()
    paths = faulty("stalled", fault="hang", at=2), faulty("quick", fault="none")
    counts = {0: 0, 1: 0}
    with Pool(
        [Build(LaunchOptions(path), 0, index=i, poller=poller) for i, path in enumerate(paths)], poller
    ) as pool:
        while counts[0] < 2 or counts[1] < 50:
            tick = next_steps(pool)
            (steps,) = tick.steps.values()
            asking = steps.decisions().ids
            assert len(set(asking.tolist())) == len(asking)
            for source in set((asking >> SOURCE_SHIFT).tolist()):
                counts[source] += 1
            pool.send(zeros_for(pool, tick))
        players = psutil.Process().children(recursive=True)
    assert counts[0] == 2
    wait_until(lambda: not any(map(is_running, players)))


@pytest.mark.parametrize(
    ("platform", "files", "given", "found"),
    [
        ("linux", ["Game.x86_64"], "Game", "Game.x86_64"),
        ("linux", ["Game.x86_64"], "Game.exe", "Game.x86_64"),
        ("linux", ["Game v1.2.x86"], "Game v1.2", "Game v1.2.x86"),
        ("win32", ["b/Game.exe", "b/UnityCrashHandler64.exe"], "b", "b/Game.exe"),
        ("win32", ["Game.exe"], "Game.exe", "Game.exe"),
        ("darwin", ["Game.app/Contents/MacOS/My Product"], "Game", "Game.app/Contents/MacOS/My Product"),
    ],
)
def test_a_build_is_found_by_what_users_call_it(tmp_path, platform, files, given, found):
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch(0o755)
    assert find_command(tmp_path / given, platform) == [str(tmp_path / found)]


def test_a_missing_or_ambiguous_build_is_refused(tmp_path):
    with pytest.raises(PlayerError, match="no Unity build for this system"):
        find_command(tmp_path / "Game", sys.platform)
    for name in ("A.exe", "B.exe"):
        (tmp_path / name).touch()
    with pytest.raises(PlayerError, match=r"several builds: A\.exe, B\.exe"):
        find_command(tmp_path, "win32")
