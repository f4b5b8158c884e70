"""Every flag of every command, and every keyword in Python, acts wherever it is taken, or the user is told.

The flags come from the parsers and the keywords from the signatures, so a new one fails here until it is
walked. Those that are settings of the game are given all at once, in each place, and looked for one by one.
The others are given one at a time, and must change what the command prints or leaves.
Those walks are slow. The quick one runs every command, flag, sensor and action under every trainer type.
"""

import argparse
import concurrent.futures
import dataclasses
import functools
import inspect
import logging
import re
import shlex
import shutil
import subprocess
import sys
import traceback
from importlib import metadata
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.classic_control import CartPoleEnv

import sparring as api
from sparring.checkpoints.format import read_checkpoint
from sparring.cli import COMMANDS, add_common_flags, command_module
from sparring.cli.flags import flag_of
from sparring.environments import factory
from sparring.settings.paths import RUN_PATHS, behavior_paths
from sparring.settings.run import EngineSettings, EnvSettings
from sparring.settings.trainer_types import BUILT_IN_TYPES
from sparring_bridge import ActionSpec, SensorKind, SparringError
from sparring_bridge.unity import Editor
from sparring_mock.compat import MockEnvironment
from sparring_mock.player.command import _parser as mock_parser
from tests.support import walking
from tests.support.commands import Outcome, sets, sparring, start_runs_in_process
from tests.support.data import ROOT, real
from tests.support.flag_cases import (
    ACTIONS,
    AGAIN,
    CASES,
    FILES,
    GAME_VALUES,
    LEARN,
    LINES,
    MOCK,
    NO_TRAINER,
    NOT_IN_LINES,
    PYTHON,
    REFUSED,
    SENSORS,
    SWEEP_FLAGS,
    TINY,
)
from tests.support.hub import HUB_FLAGS
from tests.support.hub import hub as hub
from tests.support.players import as_csv, seconds, shaking, write_clips
from tests.support.walking import PROBE, files_left, in_new_folder, note, notes, play, tells
from tests.support.wire import PATIENCE, Play, free_port, serve_until

GAME_KEYS = {*EnvSettings.model_fields, *EngineSettings.model_fields}


def parser_of(command):
    parser = mock_parser() if command == "mock" else argparse.ArgumentParser()
    if command != "mock":
        add_common_flags(parser)
        command_module(command).add_arguments(parser)
    return parser


def flags_of(command):
    """Return the names of a command's flags, by the command or by each of its actions."""
    parser = parser_of(command)
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            return {
                f"{command} {name}": {a.dest for a in own._actions} for name, own in action.choices.items()
            }
    return {command: {action.dest for action in parser._actions}}


def test_every_flag_and_keyword_is_in_the_walk():
    assert {*GAME_VALUES, "env_path", "base_port"} == GAME_KEYS
    for name, flags in (pair for command in COMMANDS for pair in flags_of(command).items()):
        walked = {
            *(HUB_FLAGS.get(name) or CASES.get(name, SWEEP_FLAGS)),
            *(GAME_KEYS if name in ("learn", "eval", "record", "check", "rank", "levels") else ()),
        }
        walked |= {"mlagents_port", "wait"} if name == "mock" else set()  # they have a test of their own
        assert flags - {"help", "json", "debug"} == walked, name
    for name, walked in PYTHON.items():
        keywords = inspect.signature(getattr(api, name)).parameters.keys()
        assert keywords - {"settings", "gym", "env", "ray"} <= walked.keys(), name  # those are places


def words_of(line, trainer_type):
    game = "" if trainer_type == "offline" else f"--mock {PROBE}"
    tiny = dict(each.split("=") for each in TINY[trainer_type].split())
    return line.format(game=game, tiny=" ".join(sets(**tiny)), more=2 * int(tiny.get("max_steps", 1))).split()


def test_every_command_flag_sensor_and_trainer_type_has_a_case():
    assert TINY.keys() == REFUSED.keys() == set(BUILT_IN_TYPES)
    assert SENSORS.keys() == {"goal", *(kind.value for kind in SensorKind)}
    assert [each.name for each in dataclasses.fields(ActionSpec)] == ["continuous", "branches"], (
        "Add to ACTIONS."
    )
    lines = [[word.partition("=")[0] for word in words_of(line, "auto")] for line in LINES.values()]
    for name in (name for command in COMMANDS for name in flags_of(command) if name not in NO_TRAINER):
        words = {word for line in lines if line[0] == name for word in line}
        assert words, f"Give {name} a line in LINES."
        if name in ("rank", "levels"):  # they open their game as eval does
            words |= {word for line in lines if line[0] == "eval" for word in line}
        for action in parser_of(name)._actions:
            is_covered = not action.option_strings or words.intersection(action.option_strings)
            assert is_covered or action.dest in ("help", "json", "debug", *NOT_IN_LINES), (name, action.dest)


@pytest.fixture
def tiny_runs(monkeypatch):
    """Spare each run a page, processes and the disk's time, and give what checks a line's outcome."""

    def build_in_a_thread(launch, port, options, **_):
        editor = Editor(port := free_port(), options)
        Play(port, PROBE, wait=PATIENCE)
        return editor

    start_runs_in_process(monkeypatch)
    monkeypatch.setattr(factory, "Build", build_in_a_thread)
    monkeypatch.setattr("sparring.report.live.report_page", lambda *_: b"")
    monkeypatch.setattr(metadata, "entry_points", functools.cache(metadata.entry_points))
    monkeypatch.setattr("os.fsync", lambda _: None)
    assert sparring("record", "random", f"--mock={PROBE}", "--episodes=8", "-o", "Probe.demo").code == 0


def saves():
    return {(path, path.read_bytes()) for path in Path().rglob("checkpoint.safetensors")}


def fault_under(trainer_type, name, words):
    """Say what is wrong, unless the line works, or is refused with a message if it should be."""
    is_refused, before = name in REFUSED[trainer_type], saves()
    try:
        outcome = sparring(*words)
    except Exception:
        return f"{name} crashes: {shlex.join(words)}\n{traceback.format_exc()}"
    if outcome.code != is_refused or not (outcome.out or is_refused):
        return f"{name} should {'be refused' if is_refused else 'work'}: {shlex.join(words)}\n{outcome.err}"
    if (
        words[0] in ("learn", "sweep")
        and trainer_type != "offline"
        and name != "inference"
        and not is_refused
    ):
        headers = [read_checkpoint(path).header for path, _ in saves() - before]
        if {(each.settings.trainer_type, each.updates > 0) for each in headers} != {(trainer_type, True)}:
            return f"{name} saved no update of {trainer_type}: {shlex.join(words)}\n{outcome.err}"
    return None


@pytest.mark.parametrize("trainer_type", TINY)
@pytest.mark.usefixtures("tiny_runs", "hub")
def test_every_command_and_flag_works_under(trainer_type):
    Path("size.yaml").write_text(FILES["size.yaml"], "utf-8")
    Path("sweep.yaml").write_text(
        "default_settings: {trainer_type: auto}\nsweep: {summary_freq: [30]}", "utf-8"
    )
    faults = [fault_under(trainer_type, name, words_of(line, trainer_type)) for name, line in LINES.items()]
    assert not any(faults), "\n".join(filter(None, faults))


@pytest.mark.parametrize("trainer_type", TINY)
@pytest.mark.usefixtures("tiny_runs")
def test_every_sensor_and_action_works_under(trainer_type):
    """The sensors that a type takes are all in the game of its first kind of action."""
    refused, faults = REFUSED[trainer_type], []
    games = {name: option for name, option in SENSORS.items() if name in refused} | ACTIONS
    games["masked branches"] += "".join(
        f" {option}" for name, option in SENSORS.items() if name not in refused
    )
    for name, options in games.items():
        game = [f"--mock={PROBE}", *(f"--option={each}" for each in options.split())]
        learn = words_of("learn {tiny} --force --run-id a", trainer_type)
        if trainer_type == "offline":
            assert (
                sparring("record", "random", *game, "--episodes=8", "-o", "Probe.demo", "--force").code == 0
            )
        faults.append(fault_under(trainer_type, name, learn + game * (trainer_type != "offline")))
        if name not in refused:
            faults.append(
                fault_under(trainer_type, name, ["eval", "results/a/Probe.onnx", "--episodes=2", *game])
            )
    assert not any(faults), "\n".join(filter(None, faults))


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """Return what replaces `@` by a folder of configs, runs, models and recordings."""
    folder = tmp_path_factory.mktemp("prepared")

    def fill(text):
        return text.replace("@", f"{folder.as_posix()}/") if isinstance(text, str) else text

    for name, text in FILES.items():
        (folder / name).write_text(fill(text), "utf-8")
    write_clips(folder / "clips", 6)
    shutil.copy(real("arousal/formats/18_01.bvh"), folder / "short.bvh")
    for name, rate in zip("abcd", (0, 90, 30, 200), strict=True):
        frames = shaking(seconds(1.5, 50), size=0.02 * (ord(name) - 96), turn_rate=rate)
        (folder / f"clips/{name}.csv").write_text(as_csv(frames), "utf-8")
    (folder / "turning.csv").write_text("clip,arousal\na,-1\nb,0\nc,0.5\nd,1", "utf-8")
    for line in [
        f"{LEARN} --results-dir @results --run-id old",
        f"learn @ppo.yaml {MOCK} --results-dir @results",
        "learn @ppo.yaml --mock reach --results-dir @reach",
        "learn --mock gravity-run original --results-dir @results --run-id evolved --set max_steps=100",
        f"record heuristic {MOCK} --episodes 30 -o @p.demo",
        "arousal fit @clips -o @arousal.onnx",
    ]:
        outcome = sparring(*map(fill, shlex.split(line)))
        assert outcome.code == 0, outcome.err
    return fill


@pytest.fixture(scope="module")
def run(prepared):
    """Return what runs a line beside an old run and an old demo, and gives its outcome and what it did."""

    @functools.cache
    def run(line, attempt=0):
        with in_new_folder():
            shutil.copytree(prepared("@results/old"), "results/old")
            Path("old.demo").touch()
            outcome = sparring(*map(prepared, shlex.split(line)))
            builds = [path.read_text("utf-8").replace(Path.cwd().name, "") for path in Path().glob("*/*.py")]
            printed = re.sub(r"after .* steps/s", "", outcome.out)
            error = re.sub(r"port \d+", "", outcome.err.partition("Error: ")[2]) if outcome.code else ""
            return outcome, (outcome.code, printed, error, files_left(), builds)

    return run


def fault_of(run, name, line, *changes):
    """Say what is wrong, unless the last change alters what the line does, or gets a message."""
    base, changed = (f"{line} {each}" for each in ["", *changes][-2:])
    (outcome, after), before = run(changed), run(base)[1]
    if outcome.code == 2:
        return f"{changed}: {outcome.err}"
    if tells(outcome.err, name, changes[-1].split()[0]):
        return None
    words = name.strip("-"), *changes[-1].replace("=", " ").split()
    if outcome.code and not any(Path(word.strip("@")).name in outcome.err + outcome.out for word in words):
        return f"{changed} fails for another reason: {outcome.err}"
    return f"{changes[-1]} is ignored by: {base}\n{outcome.err}" if after == before else None


@pytest.mark.slow
@pytest.mark.parametrize("command", CASES)
def test_each_flag_acts_or_is_said_not_to(command, run):
    line, *changes = next(iter(CASES[command].values()))
    sound = f"{line} {changes[0] if changes[1:] else ''}"
    assert run(sound)[0].code == 0 and run(sound)[1] == run(sound, attempt=1)[1], (
        "Equal lines must do the same."
    )
    faults = [fault_of(run, name, *case) for name, case in CASES[command].items()]
    assert not any(faults), "\n".join(filter(None, faults))
    assert isinstance(run(f"{sound} --json")[0].json, dict)


@pytest.mark.slow
@pytest.mark.parametrize("place", AGAIN)
def test_flags_that_training_uses_act_elsewhere_or_are_said_not_to(place, run):
    line, changes = AGAIN[place]
    assert run(line)[0].code == 0, run(line)[0].err
    faults = [fault_of(run, change.split()[0], line, change) for change in changes]
    assert not any(faults), "\n".join(filter(None, faults))


@pytest.mark.parametrize(
    "line",
    [
        "learn x",
        "eval x",
        "rank x",
        "levels x",
        "record x -o x",
        "watch x -o x",
        "check x",
        "sweep x",
        "export x -o x",
        "report x -o x",
        "inspect x",
        "config x",
        "arousal predict x",
        "push-to-hf --repo-id x",
        "load-from-hf --repo-id x",
        "mock x",
    ],
)
def test_debug_shows_the_traceback(line):
    assert "Traceback" not in sparring(*line.split()).refusal
    assert "Traceback" in sparring(*line.split(), "--debug").err


class NotingTask(CartPoleEnv):
    def reset(self, *, seed=None, options=None):
        if seed is not None:
            note("notes", seed=seed)
        return super().reset(seed=seed, options=options)


def through_python(function, caplog, *arguments, **keywords):
    caplog.clear()
    try:
        result, error = function(*arguments, **keywords), ""
    except SparringError as refusal:
        result, error = None, f"Error: {refusal}"
    said = "".join(
        f"Warning: {each.getMessage()}\n" for each in caplog.records if each.levelno >= logging.WARNING
    )
    return Outcome(int(bool(error)), result, said + error)


ENTRIES = {
    "learn": "learn @ppo.yaml", "inference": "learn @ppo.yaml --inference --resume --results-dir @results",
    "eval": "eval random --episodes 4",
    "record": "record random --episodes 4 -o r.demo", "check": "check --steps 5", "train": ["@ppo.yaml"],
    "evaluate": ["random"],
}  # fmt: skip
PLACES = [
    (entry, place)
    for entry in ENTRIES
    for place in ("mock", "gym", "build", "editor")
    # Outside a mock, --inference plays until it is stopped.
    if (entry, place) != ("check", "gym") and (entry != "inference" or place == "mock")
]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("entry", "place"), [*PLACES, ("train", "env"), ("evaluate", "env"), ("offline", None)]
)
def test_each_setting_of_the_game_reaches_it_or_is_said_not_to(entry, place, prepared, monkeypatch, caplog):
    given = {"base_port": free_port() if place == "editor" else 0, **GAME_VALUES}
    given |= {"num_envs": 1} if place == "editor" else {}  # more are refused
    where = {
        "mock": {"mock": PROBE, "options": {"notes": "notes"}},
        "gym": {"gym": "Noting-v0"},
        "build": {"env": walking.__file__},
        "env": {"env": MockEnvironment(PROBE)},
    }.get(place, {})
    monkeypatch.setitem(
        gymnasium.registry, "Noting-v0", gymnasium.envs.registration.EnvSpec("Noting-v0", NotingTask)
    )
    monkeypatch.setenv("SPARRING_TEST_NOTES", str(Path("notes").absolute()))
    # What these limits do to a build that hangs or crashes is in test_builds.py.
    limits, build, editor = {}, factory.Build, factory.Editor

    def noting_build(launch, port, *others, **keywords):
        keys = "max_lifetime_restarts", "restarts_rate_limit_n", "restarts_rate_limit_period_s"
        limits.update(
            zip(keys, dataclasses.astuple(launch.restarts), strict=True),
            timeout_wait=launch.timeout,
            base_port=port,
        )
        limits["copies"] = limits.get("copies", 0) + 1
        return build(launch, port, *others, **keywords)

    def noting_editor(*arguments, **keywords):
        limits["timeout_wait"] = keywords["first_play_timeout"]
        return editor(*arguments, **keywords)

    monkeypatch.setattr(factory, "Build", noting_build)
    monkeypatch.setattr(factory, "Editor", noting_editor)
    with concurrent.futures.ThreadPoolExecutor() as threads:
        if place == "editor":
            threads.submit(play, given["base_port"], "notes", wait=30)
        if entry in ("train", "evaluate"):
            outcome = through_python(
                getattr(api, entry), caplog, prepared(ENTRIES[entry][0]), **where, **given
            )
        else:
            flags = [
                "--option=notes=notes" if key == "options" else f"--{key}={value}"
                for key, value in where.items()
            ]
            for key, value in given.items():
                flags += [flag_of(key), *(() if value is True else value if key == "env_args" else [value])]
            outcome = sparring(*map(prepared, ENTRIES.get(entry, "learn @fit.yaml").split()), *flags)
    assert outcome.code == 0, outcome.err

    # `check` first tries a mock by itself, with seed 1.
    copies = sorted((each for each in notes("notes") if each["seed"] != 1), key=lambda each: each["seed"])
    seen = {**(copies[0] if copies else {}), **limits, "num_envs": len(copies)}
    if place == "gym":  # each area is a copy of the task
        seen |= {"num_envs": len(copies) // given["num_areas"], "num_areas": len(copies) // given["num_envs"]}
    if place == "build":  # a short play can end before both have connected
        arguments = seen["env_args"]
        seen |= {
            "env_args": arguments[-2:],
            "no_graphics": "-nographics" in arguments,
            "num_envs": limits["copies"],
        }
        seen["seed"] -= seen["seed"] == given["seed"] + 1
    if place in ("env", None):  # no game takes the seed; the other walks show that the trainer does
        del given["seed"]
    assert [
        key for key, value in given.items() if seen.get(key) != value and not tells(outcome.err, key)
    ] == []


@pytest.mark.slow
@pytest.mark.parametrize("function", PYTHON)
def test_each_keyword_acts_or_is_said_not_to(function, prepared, caplog):
    base = {
        "train": {"config": "@q.yaml", "mock": PROBE, "seed": 1, "summary_freq": 20, "time_horizon": 2},
        "evaluate": {"model": "heuristic", "mock": PROBE, "seed": 1, "episodes": 20},
        "load_policy": {"file": "@results/ppo/Probe.onnx"},
    }[function]

    def call(**change):
        with in_new_folder():
            keywords = {key: prepared(value) for key, value in (base | change).items()}
            code, result, said = through_python(getattr(api, function), caplog, **keywords)
            if function == "load_policy":
                result = {"choices": result.answer([np.zeros((50, 2), np.float32)]).discrete.tolist()}
            timeless = {key: value for key, value in (result or {}).items() if "second" not in key}
            return said, (code, timeless, files_left())

    before = call()[1]
    assert before[0] == 0 and before == call()[1]
    for key, value in PYTHON[function].items():
        said, after = call(**{key: value})
        assert after != before or tells(said, key), key


def test_evaluate_names_each_setting_that_only_training_takes():
    for key in (
        {*RUN_PATHS, *behavior_paths(BUILT_IN_TYPES)}
        - GAME_KEYS
        - {"deterministic", "model", "max_episode_length"}
    ):
        if key not in ("environment_parameters", "env_settings", "engine_settings"):
            with pytest.raises(SparringError, match=f"no use for '{key}'"):
                api.evaluate("random", mock="xor", **{key: 1})


@pytest.mark.slow
def test_each_flag_of_a_sweep_acts(prepared, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("SPARRING_TEST_NOTES", str(Path("built").absolute()))
    config, place = prepared("@sweep.yaml"), ["--run-id=s", "--results-dir=r", "--json"]
    options = (
        f"--option=notes={Path('notes').absolute()}",
        "--option=meet=2",
    )  # neither ends until both have begun
    flags = f"--mock={PROBE}", *options, "--set=num_areas=3", "--seed=5", "--trials=2", "--parallel=2"
    first = sparring("sweep", config, *flags, *place).json
    assert [trial["state"] for trial in first["trials"]] == ["complete"] * 2 and Path(
        "r/s/best.yaml"
    ).exists()
    assert sorted((each["seed"], each["num_areas"]) for each in notes("notes")) == [(5, 3), (6, 3)]
    assert sparring("sweep", config, *flags, *place, "--resume").json["trials"] == first["trials"]
    assert sparring("sweep", config, "--gym=FrozenLake-v1", "--trials=1", "--run-id=gym").code == 0
    assert Path("results/gym/trial-0/FrozenLake.onnx").exists()
    assert sparring("sweep", config, f"--env={walking.__file__}", "--trials=1", "--run-id=build").code == 0
    assert len(notes("built")) == 1
    for key in "seed", "run_id", "results_dir":
        assert key in sparring("sweep", config, *flags, *place, "--resume", f"--set={key}=7").err


@pytest.mark.slow
def test_the_mock_player_waits_for_a_trainer_on_its_port():
    port = free_port()
    line = sys.executable, "-m", "sparring", "mock", "xor", f"--mlagents-port={port}"
    assert (
        "Could not connect"
        in subprocess.run([*line, "--wait=0"], capture_output=True, text=True, check=False).stderr
    )
    with subprocess.Popen([*line, "--wait=60"], stderr=subprocess.PIPE, text=True) as player:
        assert "dialling" in player.stderr.readline()
        with Editor(port) as editor:
            serve_until(editor, lambda: "Xor" in editor.specs)
