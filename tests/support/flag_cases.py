"""For each flag and keyword, a use that should show, and one for every trainer type.

test_every_flag.py walks them.
"""

from pathlib import Path

from sparring import Callback
from tests.support.walking import PROBE

GAME_VALUES = {
    "num_envs": 2, "num_areas": 3, "timeout_wait": 45, "seed": 11, "max_lifetime_restarts": 4,
    "restarts_rate_limit_n": 5, "restarts_rate_limit_period_s": 6, "width": 100, "height": 101,
    "quality_level": 2,
    "time_scale": 7, "target_frame_rate": 30, "capture_frame_rate": 31, "no_graphics": True,
    "no_graphics_monitor": True, "env_args": ["--level", "2"],
}  # fmt: skip
CONFIG = "default_settings: {trainer_type: q_table, max_steps: 60}\n"
FILES = {
    "q.yaml": CONFIG,
    "ppo.yaml": "default_settings: {max_steps: 80, hyperparameters: {batch_size: 16, buffer_size: 32}}",
    "size.yaml": CONFIG + "environment_parameters: {size: 5}",
    "sweep.yaml": CONFIG + "sweep: {n_step: [1, 2]}",
    "fit.yaml": "default_settings:\n  trainer_type: offline\n  hyperparameters: {data: @p.demo, model: tree}",
    "labels.csv": "clip,arousal\nc0,-1\nc1,-0.9\nc2,0.9\nc3,1",
}

# By command and flag: a command line, and the arguments that are added to it. `@` is the prepared folder.
MOCK, EDITOR = f"--mock {PROBE} --seed 1", "--base-port 0 --timeout-wait 0.1"
LEARN, EVAL = f"learn @q.yaml {MOCK}", f"eval heuristic {MOCK} --episodes 20"
WATCH, CHECK = "watch heuristic --mock cartpole --seed 1 --seconds 1 -o w.gif", f"check {MOCK} --steps 20"
PLAYED, OLD = f"learn @ppo.yaml {MOCK} --results-dir @results --inference --resume", f"{LEARN} --run-id old"
PREDICT, FIT = "arousal predict @short.bvh", "arousal fit @clips -o m.onnx"
JUDGE, EXPORT = "arousal evaluate @clips --folds 2 --shuffles 1 --json", "export @results/ppo -o m.onnx"
RANK = "rank heuristic --mock tests.support.walking:SizedBoard --seed 1 --games 8"
LEVELS = f"levels @results/ppo {MOCK} --games 4 --levels 2 -o levels"
FOR_UNITY = {
    "listen": (f"{{}} {EDITOR}", "--listen nonsense"),
    "raw_image_order": (f"{{}} {MOCK}", "--raw-image-order chw"),
}


def for_unity(line, *flags):
    return {flag: (FOR_UNITY[flag][0].format(line), FOR_UNITY[flag][1]) for flag in flags or FOR_UNITY}


def playing(line, end=""):
    return {
        "model": (f"{line.replace('heuristic', '')} {end}", "heuristic", "random"),
        "deterministic": (f"{line} {end}", "--deterministic"),
        "behavior": (
            f"{line.replace('heuristic', 'random')} {end} --mock crowd",
            "--behavior Walker",
            "--behavior Nobody",
        ),
        "episodes": (f"{line} {end}", "--episodes 1"),
        "mock": (f"{line} {end}", "--mock snake"),
    }


def evaluating(command, end=""):
    line = EVAL.replace("eval", command)
    return {
        **playing(line, end),
        **for_unity(f"{command} heuristic {end}"),
        "option": (f"{line} {end}", "--option agents=2"),
        "max_episode_length": (f"{line} {end}", "--max-episode-length 2"),
        "gym": (f"{command} random --episodes 2 --seed 1 {end}", "--gym CartPole-v1", "--gym Pendulum-v1"),
        "config": (f"{line} {end}", "--config @size.yaml"),
        "set": (f"{line} {end}", "--set environment_parameters.size=5"),
    }


def reading(captured):
    return {
        "feature": (captured, "--feature head"),
        "fps": (captured, "--fps 30"),
        "joints": (captured, "--joints Head,RightHand,LeftFoot"),
    }


CASES = {
    "learn": {
        "config": (f"learn {MOCK}", "@q.yaml", "@size.yaml"),
        "mock": (LEARN, "--mock xor"),
        "gym": ("learn @q.yaml --seed 1", "--gym FrozenLake-v1", "--gym FrozenLake8x8-v1"),
        "option": (LEARN, "--option agents=2"),
        "set": (LEARN, "--set max_steps=99"),
        "deterministic": (f"learn @ppo.yaml {MOCK}", "--deterministic"),
        "model_format": (LEARN, "--model-format legacy"),
        "autosave": (LEARN, "--autosave 0"),
        "ray": (f"learn @q.yaml {EDITOR}", "--ray local"),  # refused for the editor; test_ray.py starts one
        "ray_workers": (LEARN, "--ray-workers 2"),
        "parent": (LEARN, "--parent 4194305"),  # no process has this id, so the run stops at once
        "stop_file": (LEARN, "--stop-file old.demo"),
        "status_file": (LEARN, "--status-file s.json"),
        "model_to": (LEARN, "--model-to Assets"),
        "moved": (LEARN, "--moved nonsense=none"),
        "seeds": (LEARN, "--seeds 1"),
        "parallel": (LEARN, "--parallel 2"),
        "torch": (LEARN, "--torch"),
        "tensorflow": (LEARN, "--tensorflow"),
        "run_id": (LEARN, "--run-id other"),
        "results_dir": (LEARN, "--results-dir other"),
        "initialize_from": (LEARN, "--initialize-from old"),
        "load_model": (f"{OLD} --set max_steps=99", "--load"),
        "resume": (f"{OLD} --set max_steps=99", "--resume"),
        "force": (OLD, "--force"),
        "inference": (OLD, "--inference"),
        "train_model": (LEARN, "--train"),
        "device": (f"learn @ppo.yaml {MOCK}", "--torch-device cuda:99"),
        **for_unity("learn @q.yaml"),
    },
    "eval": {
        **evaluating("eval"),
        "against": ("eval heuristic --mock connect-four --seed 1 --episodes 20", "--against random"),
    },
    "rank": {
        "players": (RANK.replace("heuristic", ""), "heuristic", "@p.demo"),
        "games": (RANK, "--games 16"),
        "output": (RANK, "-o other.html"),
        "max_episode_length": (RANK, "--max-episode-length 2"),
        "config": (RANK, "--config @size.yaml"),
        "set": (RANK, "--set environment_parameters.size=5"),
        "mock": (RANK, "--mock connect-four"),
        "option": (RANK, "--option nonsense=1"),
        **for_unity("rank heuristic"),
    },
    "levels": {
        "folder": (LEVELS.replace("@results/ppo", ""), "@results/ppo", "@results/absent"),
        "levels": (LEVELS, "--levels 3"),
        "games": (LEVELS, "--games 12"),
        "output": (LEVELS, "-o other"),
        "config": (LEVELS, "--config @size.yaml"),
        "set": (LEVELS, "--set environment_parameters.size=5"),
        "mock": (LEVELS, "--mock absent"),
        "gym": (LEVELS.replace(MOCK, ""), "--gym Absent-v1"),
        "option": (LEVELS, "--option nonsense=1"),
        **for_unity("levels @results/ppo -o levels"),
    },
    "record": {
        **evaluating("record", "-o r.demo"),
        "output": (EVAL.replace("eval", "record"), "-o a.demo", "-o b.demo"),
        "force": (EVAL.replace("eval", "record") + " -o old.demo", "--force"),
    },
    "watch": {
        **playing(WATCH),
        "behavior": (WATCH, "--behavior Nobody"),
        "deterministic": (
            WATCH.replace("heuristic --mock cartpole", "@reach/ppo/Reach.onnx --mock reach"),
            "--deterministic",
        ),
        "episodes": (WATCH.replace("heuristic", "random") + " --speed 4", "--episodes 1"),
        "option": (WATCH, "--option nonsense=1"),
        "output": (WATCH, "-o other.gif"),
        "seconds": (WATCH, "--seconds 0.5"),
        "speed": (WATCH, "--speed 3"),
        "seed": (WATCH, "--seed 2"),
        "config": (WATCH.replace("cartpole", PROBE), "--config @size.yaml"),
        "set": (WATCH.replace("cartpole", PROBE), "--set environment_parameters.size=5"),
    },
    "check": {
        "game": (CHECK, "xor"),
        "steps": (CHECK, "--steps 9"),
        "write_config": (CHECK, "--write-config c.yaml"),
        "mock": (CHECK, "--mock xor"),
        "option": (CHECK, "--option agents=2"),
        "mute": (f"{CHECK} --option mistake=reward-scale", "--mute reward-scale"),
        **for_unity("check", "listen"),
    },
    "export": {
        "checkpoint": ("export -o m.onnx", "@results/ppo", "@results/old"),
        "output": (EXPORT, "-o other.onnx"),
        "model_format": (EXPORT, "--model-format legacy"),
        "deterministic": (EXPORT, "--deterministic"),
        "decimal_mark": ("export @results/evolved -o n.txt", "--decimal-mark comma"),
    },
    "report": {
        "runs": ("report -o r.html", "@results/ppo", "@results/old"),
        "output": ("report results -o r.html", "-o other.html"),
        "results_dir": ("report ppo -o r.html", "--results-dir @results", "--results-dir @reach"),
    },
    "inspect": {"file": ("inspect", "@p.demo", "@results/ppo/Probe.onnx")},
    "config": {
        "config": ("config", "@q.yaml", "@ppo.yaml"),
        "mock": ("config", "--mock reach", "--mock snake"),
        "set": ("config @q.yaml", "--set n_step=2"),
    },
    "arousal predict": {
        "recording": ("arousal predict", "@clips/c0.csv", "@clips/c3.csv"),
        "model": (PREDICT, "--model @arousal.onnx"),
        "filter_beta": (PREDICT, "--filter-beta 0.1"),
        "output": (PREDICT, "-o t.csv"),
        "plot": (PREDICT, "--plot t.svg"),
        "skeleton": (PREDICT, "--skeleton @short.bvh"),
        **reading(PREDICT),
    },
    "arousal fit": {
        "folder": ("arousal fit -o m.onnx", "@clips", "@results"),
        "output": (FIT, "-o other.onnx"),
        "model_format": (FIT, "--model-format legacy"),
        "labels": (FIT, "--labels @labels.csv"),
        **reading(FIT),
        "feature": (f"{FIT} --labels @turning.csv", "--feature head"),
    },
    "arousal evaluate": {
        "folder": (JUDGE.replace("@clips", ""), "@clips", "@results"),
        "method": (f"{JUDGE} --steps 300", "--method ppo"),
        "folds": (JUDGE, "--folds 3"),
        "shuffles": (JUDGE, "--shuffles 2"),
        "seed": (JUDGE, "--seed 3"),
        "steps": (f"{JUDGE} --method ppo --steps 300", "--steps 9000"),
        "labels": (JUDGE, "--labels @labels.csv"),
        **reading(JUDGE),
        "feature": (f"{JUDGE} --labels @turning.csv", "--feature head"),
    },
    "mock": {
        "game": ("mock --write-build b", "xor", "reach"),
        "option": ("mock xor --write-build b", "--option agents=2"),
        "package": ("mock xor --write-build b", "--package 2.0"),
        "write_build": ("mock xor", "--write-build a", "--write-build b"),
        "log_file": ("mock xor --write-build b", "-logFile p.log"),
    },
}
# Where a command has less to do, its flags are walked again.
AGAIN = {
    "learn --inference": (PLAYED, ["--model-format legacy", "--autosave 0", "--force", "--deterministic",
        "--seed 2", "--seeds 2", "--set max_steps=200", "--initialize-from old"]),
    "learn offline": ("learn @fit.yaml --seed 1",
        ["--model-format legacy", "--autosave 0", "--deterministic", "--seed 2", "--ray local", "--resume",
        "--seeds 2",
        "--inference", "--initialize-from old", "--torch-device cuda", "--listen nonsense", "--mock xor",
    "--option a=1"]),
}  # fmt: skip
SWEEP_FLAGS = {
    "config",
    "mock",
    "gym",
    "env",
    "option",
    "set",
    "trials",
    "parallel",
    "seed",
    "run_id",
    "results_dir",
    "resume",
}


class _Listener(Callback):
    def on_start(self):
        Path("heard").touch()


PYTHON = {
    "train": {
        "config": "@size.yaml", "mock": "xor", "options": {"agents": 2}, "model_format": "legacy",
        "raw_image_order": "chw",
        "autosave": 0, "ray_workers": 2, "seeds": 1, "parallel": 2, "stopping": lambda: True,
        "on_update": lambda *_: Path("heard").touch(),
        "on_summary": lambda *_: Path("heard").touch(), "max_steps": 99, "run_id": "other", "debug": True,
        "listen": "nonsense", "callbacks": [_Listener()], "model_to": "Assets", "moved": ["nonsense=none"],
    },
    "evaluate": {
        "model": "random", "mock": "snake", "options": {"agents": 2}, "episodes": 1, "deterministic": True,
        "behavior": "Nobody", "environment_parameters": {"size": 5}, "listen": "nonsense",
        "max_episode_length": 1, "against": "random",
    },
    "load_policy": {"file": "@results/old/Probe.onnx", "deterministic": True, "seed": 1},
}  # fmt: skip

# By trainer type, the default first: what makes a run tiny, and still reach an update.
_SMALL = "time_horizon=4 hidden_units=8"
_REPLAY = f"max_steps=80 batch_size=8 buffer_init_steps=16 steps_per_update=2 {_SMALL}"
_ON_POLICY = f"max_steps=60 batch_size=32 buffer_size=32 num_epoch=1 {_SMALL}"
TINY = {
    "auto": f"max_steps=330 batch_size=8 buffer_init_steps=16 steps_per_update=64 {_SMALL}",
    "ppo": f"trainer_type=ppo {_ON_POLICY}",
    "sac": f"trainer_type=sac {_REPLAY}",
    "poca": f"trainer_type=poca {_ON_POLICY}",
    "dqn": f"trainer_type=dqn {_REPLAY}",
    "q_table": "trainer_type=q_table max_steps=60 time_horizon=4",
    "genetic": "trainer_type=genetic max_steps=60 population_size=3 elites=2 champion_episodes=1",
    "taught": f"trainer_type=taught teacher=random {_REPLAY}",
    "offline": "trainer_type=offline data=Probe.demo num_epoch=1 hidden_units=8",
}
# Each kind of sensor and action, as options of the probe. A kind of `SensorKind` goes by its value.
SENSORS = {
    "vector": "agents=4", "image": "side=20", "variable-length": "entities=true", "custom": "custom=true",
    "goal": "goal=true",
}  # fmt: skip
ACTIONS = {"masked branches": "branches=2", "continuous": "continuous=2 branches=0", "hybrid": "continuous=1"}

# Lines that run in order, in one folder. {tiny} is as above, {more} is twice its max_steps, and {game} is the
# probe, or nothing for a fit. A build is a mock player in a thread.
_BUILD = "--env build --base-port 0 --listen 127.0.0.1 --raw-image-order chw " + " ".join(
    f"--{key.replace('_', '-')} {'' if value is True else value}"
    for key, value in {**GAME_VALUES, "num_envs": 1, "env_args": "last"}.items()
)
_MODEL, _TASK = "out/a/Probe.onnx", "--gym FrozenLake-v1 --option max_episode_steps=4"
_PLAY = f"{_MODEL} --episodes 2 --deterministic --behavior Probe --config size.yaml"
_PLAY += " --set environment_parameters.wind=1"
_RUN, _SWEEP = "--run-id a --results-dir out", "sweep --run-id sweep --results-dir out"
LINES = {
    "learn": f"learn {{game}} {{tiny}} {_RUN} --seed 1 --torch --train --torch-device cpu",
    "force": "learn out/a/configuration.yaml {game} --force --model-format legacy --deterministic",
    "resume": f"learn --resume {_RUN} --set max_steps={{more}} --model-format standard --ray none",
    "inference": f"learn --load --inference {_RUN} --set max_steps=20",
    "initialize": f"learn {{tiny}} --initialize-from a --results-dir out --autosave 900 "
    f"--status-file status.json --model-to Assets {_BUILD}",
    "gym": f"learn {{tiny}} {_TASK} --num-envs 2 --num-areas 2 --run-id task",
    "seeds": "learn {game} {tiny} --seeds 1 --parallel 1 --run-id seeds",
    "abilities": "learn auto {tiny} --mock duel --option matches=2 --run-id abilities --set threaded=true "
    "--set swap_steps=20 --set memory_size=4 --set sequence_length=4 "
    "--set curiosity.encoding_size=4 --set rnd.encoding_size=4",
    "imitation": "learn {game} {tiny} --set gail.demo_path=Probe.demo --set gail.encoding_size=4 "
    "--set behavioral_cloning.demo_path=Probe.demo --run-id imitation",
    "sweep": f"{_SWEEP} sweep.yaml {{game}} {{tiny}} --option agents=8 --trials 1 --parallel 1 --seed 1",
    "sweep a task": f"{_SWEEP} --resume --trials 2 {_TASK}",
    "sweep a build": f"{_SWEEP} --resume --trials 3 --env build",
    "eval": f"eval {_PLAY} --max-episode-length 9 {_BUILD}",
    "eval a mock": f"eval {_MODEL} --mock {PROBE} --episodes 2",
    "eval a task": f"eval results/task/FrozenLake.onnx {_TASK} --episodes 2",
    "eval a match": "eval heuristic --against random --mock connect-four --episodes 2",
    "rank": "rank heuristic --mock connect-four --option boards=2 --games 2 -o rank.html",
    "levels": f"levels out/a --mock {PROBE} --option agents=4 --levels 2 --games 2 -o levels "
    "--config size.yaml --set environment_parameters.wind=1",
    "record": f"record {_PLAY} --max-episode-length 9 -o a.demo {_BUILD}",
    "record a mock": f"record {_MODEL} --mock {PROBE} --episodes 2 -o a.demo --force",
    "record a task": f"record results/task/FrozenLake.onnx {_TASK} --episodes 2 -o task.demo",
    "watch": f"watch {_PLAY} --mock {PROBE} --option agents=1 --seconds 0.1 --speed 2 --seed 1 -o a.gif",
    "export": "export out/a -o a.onnx --model-format legacy --deterministic",
    "export as text": "export out/a -o a.txt --decimal-mark comma",
    "inspect": f"inspect {_MODEL}",
    "inspect a checkpoint": "inspect out/a/Probe/checkpoint.safetensors",
    "report": "report a --results-dir out -o a.html",
    "config": f"config auto --mock {PROBE} {{tiny}}",
    "push": "push-to-hf --repo-id alice/a --local-dir out/a --run-id a --commit-message m --private "
    "--configfile-name configuration.yaml",
    "preview": "push-to-hf --repo-id alice/a --local-dir out/a --preview preview",
    "load": "load-from-hf --repo-id alice/a --local-dir loaded --revision main --force",
}
NO_TRAINER = "check", "mock", "arousal predict", "arousal fit", "arousal evaluate"
NOT_IN_LINES = {
    "tensorflow": "It is always refused.",
    "ray_workers": "It needs a cluster: test_ray.py.",
    "parent": "It needs a process of its own: test_seeds.py.",
    "stop_file": "The same.",
    "moved": "It needs a game that has changed: tests/trainers/carry_over.",
}
# The lines, sensors and actions that each type refuses, with a message. All else must work.
_ALWAYS = {"custom", "export as text"}
_PLAIN = {*_ALWAYS, "abilities", "imitation"}
_VECTORS_ONLY = {"image", "variable-length", "goal"}
REFUSED = {
    **dict.fromkeys(["auto", "ppo", "sac", "poca"], _ALWAYS),
    "dqn": {*_PLAIN, "continuous", "hybrid"},
    "q_table": {*_PLAIN, *_VECTORS_ONLY, "continuous", "hybrid"},
    "genetic": {*_PLAIN, *_VECTORS_ONLY} - {"export as text"},
    "taught": _PLAIN,
    "offline": {
        *_PLAIN, "resume", "inference", "initialize", "gym", "seeds", "sweep", "sweep a task",
        "sweep a build", "eval a task", "record a task", "export", "inspect a checkpoint", "report", "levels",
    },
}  # fmt: skip
