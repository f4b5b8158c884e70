"""Kills at random moments, mixed with damaged and missing files. SPARRING_KILLS sets how many."""

import multiprocessing
import os
import random
import shutil
import time
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest

import sparring as api
from sparring.checkpoints.format import read_checkpoint, read_header
from sparring.checkpoints.loader import CheckpointLoader
from sparring.cli import main
from sparring_bridge import SparringError
from tests.support.commands import contents, sets
from tests.support.wire import wait_until

KILLS = int(os.environ.get("SPARRING_KILLS", 9))
SMALL = {"hidden_units": 8, "batch_size": 32, "buffer_size": 128}
RUNS = {
    "ppo": ["--mock=reach", *sets(**SMALL, normalize="true")],
    "sac": ["sac", "--mock=obey", *sets(**SMALL, save_replay_buffer="true", buffer_init_steps=0)],
    "auto": ["auto", "--mock=reach", *sets(hidden_units=8, batch_size=32, buffer_init_steps=64)],
    "poca": ["poca", "--mock=relay", *sets(**SMALL)],
    "self_play": ["self_play", "--mock=duel", *sets(**SMALL)],
    "dqn": ["dqn", "--mock=cliff", *sets(**SMALL, buffer_init_steps=64)],
    "q_table": ["q_table", "--mock=cliff"],
    "genetic": ["genetic", "--mock=xor"],
    "taught": ["taught", "--mock=snake", *sets(**SMALL)],
}
OFTEN = ["--autosave=0", *sets(max_steps=1e9, checkpoint_interval=64, summary_freq=64, keep_checkpoints=3)]
DAMAGES = {
    "deleted": lambda data, rng: None,
    "cut off": lambda data, rng: data[: rng.randrange(len(data))],
    "zeroed": lambda data, rng: data[: len(data) // 2].ljust(len(data), b"\0"),
    "one bit": lambda data, rng: (
        data[: (at := rng.randrange(len(data)))] + bytes([data[at] ^ 4]) + data[at + 1 :]
    ),
}


def serial(run):
    return max((h.serial for h in map(read_header, run.glob("*/checkpoint.safetensors")) if h), default=0)


def train_until_killed(processes, run, rng):
    """It saves after every step, so most kills land inside a save. Some come as it starts."""
    is_new, first = not run.exists(), serial(run)
    flags = [*RUNS[run.name], *OFTEN, "--set=time_horizon=8"] if is_new else ["--resume"]
    process = processes.Process(target=main, args=[["learn", f"--run-id={run.name}", *flags]])
    process.start()
    try:
        if is_new or rng.random() < 0.8:
            wait_until(lambda: serial(run) > first + 10 or not process.is_alive())
        time.sleep(rng.uniform(0, 0.3))
        assert process.is_alive()
    finally:
        process.kill()
        process.join()


def damage(run, rng):
    """Spoil up to two files, most often checkpoints. Return them."""
    files = sorted(
        path for path in contents(run) if path.stat().st_size and "before-resume" not in path.parts
    )
    weights = [{"checkpoint": 8, "best": 3, "replay": 3}.get(path.stem, 1) for path in files]
    victims = set(rng.choices(files, weights, k=rng.choice([0, 1, 1, 2])))
    for path in sorted(victims):
        is_text = path.suffix in (".yaml", ".json")  # changed text may well be valid, as after an edit
        kind = rng.choice(["deleted", "zeroed"] if is_text else list(DAMAGES))
        if (data := DAMAGES[kind](path.read_bytes(), rng)) is None:
            path.unlink()
        else:
            path.write_bytes(data)
    return victims


@pytest.mark.slow
@pytest.mark.timeout(60 + 30 * KILLS)
def test_after_any_kill_a_run_resumes_from_a_whole_state_or_names_the_damage(monkeypatch, capsys):
    can_fork = "forkserver" in multiprocessing.get_all_start_methods()
    processes = multiprocessing.get_context("forkserver" if can_fork else "spawn")
    processes.set_forkserver_preload(["sparring.cli.learn", "sparring.run.assembly"])  # torch loads only once
    rng, counts, taken, find = random.Random(KILLS), Counter(), [], CheckpointLoader.checkpoint_for
    monkeypatch.setattr(CheckpointLoader, "checkpoint_for", lambda *a: taken.append(find(*a)) or taken[-1])
    for kill in range(KILLS):
        run = Path("results", list(RUNS)[kill % len(RUNS)])
        train_until_killed(processes, run, rng)
        counts["kills inside a write"] += any(run.rglob("*.partial"))
        (run / ".lock").unlink(missing_ok=True)
        whole = {str(path): read_checkpoint(path) for path in run.glob("*/*.safetensors")}
        for model in [*run.glob("*.onnx"), *run.glob("*/*-*.onnx")]:
            onnx.checker.check_model(onnx.load(model))
        (latest,) = run.glob("*/checkpoint.safetensors")
        shutil.rmtree("copy", ignore_errors=True)
        shutil.copytree(run, "copy")
        victims = damage(run, rng)
        counts["files damaged"] += len(victims)
        before = contents(run)
        taken.clear()
        try:
            mock = next(flag for flag in RUNS[run.name] if flag.startswith("--mock")).partition("=")[2]
            result = api.train(resume=True, run_id=run.name, mock=mock, stopping=lambda: bool(taken))
        except SparringError as error:
            assert any(path.name in str(error) for path in victims) and contents(run) == before
            shutil.copytree("copy", run, dirs_exist_ok=True)
            counts["refused, naming the damage"] += 1
            continue
        (start,), (behavior,) = taken, result["behaviors"].values()
        assert start.source == str(latest) or latest in victims
        assert start.header == whole[start.source].header and behavior["steps"] >= start.step
        np.testing.assert_equal(start.arrays, whole[start.source].arrays)
        onnx.checker.check_model(onnx.load(behavior["model"]))
        counts["resumed from the latest" if start.source == str(latest) else "resumed from another"] += 1
        for path in (
            each for each, now in contents(run).items() if each in victims and now == before.get(each)
        ):
            path.unlink()  # so that the next kill is judged alone
    with capsys.disabled():
        print(f"\n{KILLS} kills: {dict(counts)}")
