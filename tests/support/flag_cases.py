"""For each flag and keyword, a use of it that should show. test_every_flag.py walks them."""

from pathlib import Path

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
    "eval": evaluating("eval"),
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
PYTHON = {
    "train": {
        "config": "@size.yaml", "mock": "xor", "options": {"agents": 2}, "model_format": "legacy",
        "raw_image_order": "chw",
        "autosave": 0, "ray_workers": 2, "seeds": 1, "parallel": 2, "stopping": lambda: True,
        "on_update": lambda *_: Path("heard").touch(),
        "on_summary": lambda *_: Path("heard").touch(), "max_steps": 99, "run_id": "other", "debug": True,
        "listen": "nonsense",
    },
    "evaluate": {
        "model": "random", "mock": "snake", "options": {"agents": 2}, "episodes": 1, "deterministic": True,
        "behavior": "Nobody", "environment_parameters": {"size": 5}, "listen": "nonsense",
    },
    "load_policy": {"file": "@results/old/Probe.onnx", "deterministic": True, "seed": 1},
}  # fmt: skip
