"""Every setting of a config, under every trainer type, changes what is learned, or the user is told.

The settings come from the pydantic fields, so a new one fails here until it is given another value below.
Those of the game and the run's folder are flags too, and are walked in test_every_flag.py.
"""

import functools
import json
import typing
from pathlib import Path

import numpy as np
import pytest

from sparring.networks.encoder import SensorEncoder
from sparring.settings import BehaviorSettings, RunSettings, load_settings
from sparring.settings.behavior import REWARD_SIGNALS
from sparring.settings.paths import PARAMETER_KEYS, RUN_SECTIONS, behavior_paths
from sparring.settings.registry import ENCODERS
from sparring.settings.section import Section
from sparring.settings.support import unsupported_settings
from sparring.settings.trainer_types import BUILT_IN_TYPES, settings_type
from tests.support.commands import sparring
from tests.support.walking import PROBE, files_left, in_new_folder, tells

ABILITIES = "reward_signals", "self_play", "behavioral_cloning"
SMALL = {"max_steps": 128, "summary_freq": 64, "hidden_units": 8}
REPLAY = {
    **SMALL,
    "max_steps": 160,
    "batch_size": 16,
    "buffer_init_steps": 16,
    "steps_per_update": 4,
    "time_horizon": 4,
}
BASE = {
    "ppo": {**SMALL, "batch_size": 16, "buffer_size": 32, "learning_rate": 0.02, "epsilon": 0.02},
    "auto": {**SMALL, "max_steps": 640, "summary_freq": 320, "batch_size": 16, "buffer_init_steps": 16},
    "sac": REPLAY,
    "dqn": {**REPLAY, "target_update_interval": 32},
    "taught": REPLAY,
    "q_table": {"max_steps": 128, "summary_freq": 64, "time_horizon": 4},
    "genetic": {"max_steps": 600, "summary_freq": 300, "population_size": 6, "elites": 2,
        "champion_episodes": 2, "champion_interval": 1},
    "offline": {"data": "@table.csv", "choices": "action", "model": "network", "num_epoch": 2},
}  # fmt: skip
BASE["poca"] = BASE["ppo"]

# A value that differs from the base's, by the last parts of a setting's path.
OTHER = {
    "checkpoint_interval": 50, "init_path": "@{kind}.safetensors", "keep_checkpoints": 1,
    "even_checkpoints": True,
    "max_steps": 200, "time_horizon": 2, "summary_freq": 32, "threaded": True,
    "normalize": True, "hidden_units": 12, "encoder": "other", "num_layers": 3, "vis_encode_type": "match3",
    "goal_conditioning_type": "none",
    "deterministic": True, "sequence_length": 2, "memory_size": 6,
    "gamma": 0.5, "strength": 0.3, "learning_rate": 0.05, "encoding_size": 5, "use_actions": True,
    "use_vail": True,
    "demo_path": "@random.demo", "steps": 40, "samples_per_update": 16, "num_epoch": 1, "batch_size": 8,
    "save_steps": 40, "team_change": 40, "swap_steps": 64, "window": 1, "play_against_latest_model_ratio": 1,
    "initial_elo": 5,
    "buffer_size": 20, "beta": 0.5, "epsilon": 0.5, "lambd": 0.1, "shared_critic": True,
    "max_grad_norm": 0.01,
    "learning_rate_schedule": "constant", "beta_schedule": "constant", "epsilon_schedule": "constant",
    "buffer_init_steps": 155, "steps_per_update": 3, "tau": 0.5, "save_replay_buffer": True,
    "init_entcoef": 0.1, "add_memory": False,
    "reward_signal_steps_per_update": 64, "exploration_initial_eps": 0.1, "exploration_final_eps": 0.9,
    "exploration_fraction": 1, "n_step": 2, "double_q": False, "target_update_interval": 500,
    "bins": 2, "low": 0.5, "high": -0.5, "teacher": "random",
    "activation": "relu", "initial_range": 2, "population_size": 8, "elites": 3, "crossover": "uniform",
    "crossover_cut": 3, "crossover_points": 9, "mutation_rate": 0.1, "mutation_offset": 2,
    "restart_below": -100,
    "restart_spread": 0, "episodes_per_member": 2, "max_episode_length": 2, "shared_course": "size",
    "contenders": 1,
    "champion_episodes": 5, "champion_interval": 3,
    "data": "@other.csv", "choices": "b", "values": "b", "held_out": 0.5, "model": "tree", "neighbours": 1,
    "max_examples": 3, "max_depth": 1, "max_leaves": 2, "min_leaf": 20,
    "auto.hyperparameters.learning_rate_schedule": "linear", "auto.hyperparameters.buffer_init_steps": 300,
    "auto.hyperparameters.save_replay_buffer": False, "auto.network_settings.normalize": False,
    "auto.network_settings.goal_conditioning_type": "hyper",
    "sac.hyperparameters.learning_rate_schedule": "linear", "offline.network_settings.normalize": False,
}  # fmt: skip

# What else must be so for a setting, or any in a block, to matter. A key with dashes is a flag.
NEEDS = {
    "keep_checkpoints": {"checkpoint_interval": 30},
    "vis_encode_type": {"--option": "side=20"},
    "goal_conditioning_type": {"--option": "goal=true"},
    "memory": {"sequence_length": 4, "memory_size": 4},
    "gail": {"gail.demo_path": "@heuristic.demo", "gail.network_settings.hidden_units": 8},
    "curiosity": {"curiosity.network_settings.hidden_units": 8},
    "rnd": {"rnd.network_settings.hidden_units": 8},
    "behavioral_cloning": {"behavioral_cloning.demo_path": "@heuristic.demo"},
    "self_play": {"--mock": "duel", "self_play.save_steps": 30, "self_play.swap_steps": 10,
        "self_play.team_change": 500, "max_steps": 400, "self_play.play_against_latest_model_ratio": 0},
    "reward_signal_steps_per_update": {"curiosity.network_settings.hidden_units": 8},
    "low": {"bins": 2}, "high": {"bins": 2},
    "crossover_points": {"crossover": "multi_point"},
    "restart_below": {"restart_below": 100, "restart_spread": 100},
    "restart_spread": {"restart_below": 100, "restart_spread": 100},
    "double_q": {"learning_rate": 0.1, "n_step": 1},
    **{key: {"model": "neighbours", "num_epoch": None} for key in ("neighbours", "max_examples")},
    **{key: {"model": "tree", "num_epoch": None} for key in ("max_depth", "max_leaves", "min_leaf")},
    "model": {"num_epoch": None},
}  # fmt: skip


def leaves(section, kind, path=()):
    """Yield the path of each setting below a block."""
    for name, field in section.model_fields.items():
        blocks = [
            t
            for t in (field.annotation, *typing.get_args(field.annotation))
            if isinstance(t, type) and issubclass(t, Section)
        ]
        if name == "reward_signals":
            for signal, block in REWARD_SIGNALS.items():
                yield from leaves(block, kind, (*path, name, signal))
        elif name == "hyperparameters":
            yield from leaves(settings_type(kind), kind, (name,))
        elif blocks:
            yield from leaves(blocks[0], kind, (*path, name))
        elif name != "trainer_type":
            yield *path, name


def is_shared_with_ppo(kind, path):
    """To save time, an ability that another type shares with ppo is walked there by one setting."""
    if kind in ("sac", "auto"):
        return "network_settings" in path[2:] or (path[0] == "self_play" and path[1] != "swap_steps")
    return kind == "poca" and path[0] in ABILITIES and path[-1] not in ("strength", "swap_steps")


def other_value(kind, path):
    return OTHER.get(".".join((kind, *path)), OTHER[path[-1]])


def test_every_setting_is_in_the_walk_and_has_a_bare_name():
    walked = {"default_settings", "behaviors", "environment_parameters", "debug", "mute"}
    assert RunSettings.model_fields.keys() == walked | {section.title for section in RUN_SECTIONS}
    assert set(PARAMETER_KEYS) == {key for key, *_ in LESSON_CHANGES} | {
        "completion_criteria",
        "sampler_parameters",
    }
    for kind in BUILT_IN_TYPES:
        for path in leaves(BehaviorSettings, kind):
            assert path[-1] in OTHER, f"Give {path} another value in OTHER."
            assert path[:-1] in behavior_paths([kind])[path[-1]] or "network_settings" in path[2:]
        assert kind in BASE, f"Give {kind} small settings in BASE."


class OtherEncoder(SensorEncoder):
    def __init__(self, spec, settings, rng):
        rng.random()  # so that the first weights show whether it was built
        super().__init__(spec, settings, rng)


@pytest.fixture(scope="module")
def learn(tmp_path_factory):
    """Return what trains in a new folder, and gives the outcome and the files. `@` marks a prepared file."""
    folder = tmp_path_factory.mktemp("prepared")
    for player in "heuristic", "random":
        for name, option in {"": "agents=4", "side=20": "side=20", "goal=true": "goal=true"}.items():
            flags = f"--mock={PROBE}", f"--option={option}", "--episodes=12", f"--seed={len(player)}"
            assert sparring("record", player, *flags, "-o", folder / f"{name}{player}.demo").code == 0
    for seed, name in enumerate(["table.csv", "other.csv"]):
        rows = np.random.default_rng(seed).integers(4, size=(100, 3))
        np.savetxt(folder / name, rows, "%d", ",", header="a,b,action", comments="")

    def assignments(kind, settings):
        for key, value in {"trainer_type": kind, **settings}.items():
            if isinstance(value, str) and value.startswith("@"):
                prefix = settings.get("--option", "") if value.endswith(".demo") else ""
                value = str(folder / (prefix + value[1:].format(kind=kind)))
            if not key.startswith("--"):
                yield f"{key}={json.dumps(value)}"

    @functools.cache
    def run(kind, text, attempt):
        settings = {**({} if kind == "offline" else {"--mock": PROBE}), **json.loads(text)}
        flags = [f"{key}={value}" for key, value in settings.items() if key.startswith("--")]
        with in_new_folder():
            Path("c.yaml").write_text("default_settings: {}", "utf-8")
            outcome = sparring(
                "learn",
                "c.yaml",
                "--seed=1",
                *flags,
                *(f"--set={each}" for each in assignments(kind, settings)),
            )
            if settings == {"--mock": PROBE, **BASE[kind]}:
                (folder / f"{kind}.safetensors").write_bytes(
                    next(Path("results").glob("*/Probe/checkpoint.safetensors")).read_bytes()
                )
            return outcome, files_left()

    def learn(kind, settings, attempt=0):
        return run(kind, json.dumps({**BASE[kind], **settings}), attempt)

    def warnings(kind, settings):
        loaded, notices = load_settings(None, list(assignments(kind, {**BASE[kind], **settings})))
        refused = [f"does not support {each}" for each in unsupported_settings(loaded.default_settings)]
        return "".join(f"Warning: {each}\n" for each in [*notices, *refused])

    learn.warnings = warnings
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sparring.report.live.report_page", lambda *_: b"")  # half of a tiny run's time
        patch.setitem(ENCODERS._classes, "other", OtherEncoder)
        yield learn


def fault_of(learn, kind, needs, change, names):
    """Say what is wrong, unless the change alters the files or gets a message."""
    if tells(learn.warnings(kind, needs | change), *names):
        return None
    after, after_files = learn(kind, needs | change)
    if tells(after.err, *names):
        return None
    before, before_files = learn(kind, needs)
    if before.code and not after.code and names[0] in before.err:  # the change is what made it possible
        return None
    if before.code or after.code:
        return f"{change}: {after.err or before.err}"
    return f"{change} is ignored" if after_files == before_files else None


@pytest.mark.slow
@pytest.mark.parametrize("group", ["own", *ABILITIES])
@pytest.mark.parametrize("kind", BUILT_IN_TYPES)
def test_each_setting_of_a_behavior_acts_or_is_said_not_to(kind, group, learn):
    assert learn(kind, {})[1] == learn(kind, {}, attempt=1)[1], "Equal settings must leave equal files."
    faults = []
    for path in leaves(BehaviorSettings, kind):
        needs = {key: value for part in path for key, value in NEEDS.get(part, {}).items()}
        if "memory" in path[3:]:
            needs = {key: value for key, value in needs.items() if key not in NEEDS["memory"]}
        names = [path[-1], *(part for part in path if part in NEEDS)]
        names += ["network_settings"] * (path[1:3] == ("extrinsic", "network_settings"))
        if kind == "sac" and path[1:] == ("curiosity", "strength"):  # it pays only after its first update
            needs["max_steps"] = 300
        if path[-1] == "encoding_size":  # it stands for the signal's hidden_units
            needs = {key.replace("network_settings.hidden_units", "strength"): v for key, v in needs.items()}
        if group != (path[0] if path[0] in ABILITIES else "own") or is_shared_with_ppo(kind, path):
            continue
        if kind == "offline" and (option := needs.pop("--option", None)):
            needs |= {"data": f"@{option}heuristic.demo", "choices": None}
        faults.append(fault_of(learn, kind, needs, {".".join(path): other_value(kind, path)}, names))
    assert not any(faults), "\n".join(filter(None, faults))


UNIFORM = {"sampler_type": "uniform", "sampler_parameters": {}}
GAUSSIAN, RANGES, CONSTANT = (
    {**UNIFORM, "sampler_type": each} for each in ("gaussian", "multirangeuniform", "constant")
)
# A key, another value, the first lesson's value, and what its criteria have beside the usual.
LESSON_CHANGES = [
    ("value", 2, 1, {}), ("name", "renamed", 1, {}), ("sampler_type", "gaussian", UNIFORM, {}),
    ("seed", 7, UNIFORM, {}),
    ("min_value", 0.5, UNIFORM, {}), ("max_value", 2, UNIFORM, {}), ("mean", 2, GAUSSIAN, {}),
    ("st_dev", 2, GAUSSIAN, {}),
    ("intervals", [[2, 3]], RANGES, {}), ("behavior", "Other", 1, {}),
    ("measure", "progress", 1, {"threshold": 0.9}),
    ("stat", "Misses", 1, {"measure": "stat", "stat": "Hits"}), ("min_lesson_length", 15, 1, {}),
    ("threshold", 100, 1, {}),
    ("signal_smoothing", False, 1, {"measure": "stat", "stat": "Time",
        "min_lesson_length": 1, "threshold": 9.9}),
    ("require_reset", True, 1, {}),
]  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize(
    ("key", "other", "value", "criteria"), LESSON_CHANGES, ids=[each[0] for each in LESSON_CHANGES]
)
def test_each_setting_of_a_lesson_acts(key, other, value, criteria, learn):
    criteria = {"behavior": "Probe", "min_lesson_length": 4, **criteria}
    lessons = [
        {"name": "first", "value": value, "completion_criteria": criteria},
        {"name": "last", "value": 0},
    ]
    needs = {"environment_parameters.size.curriculum": lessons}
    path = {"value": "value", "name": "name", "seed": "value.sampler_parameters.seed"}.get(key)
    change = {f"environment_parameters.size.curriculum.first.{path}" if path else key: other}
    (before, before_files), (after, after_files) = learn("q_table", needs), learn("q_table", needs | change)
    assert before.code == after.code == 0, after.err
    assert "renamed" in after.err if key == "name" else after_files != before_files
