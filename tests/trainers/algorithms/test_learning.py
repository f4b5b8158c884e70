"""Seeded runs on games that cannot be won without one ability."""

import functools
import re
from pathlib import Path

import numpy as np
import pytest
import torch

from sparring.checkpoints.format import read_checkpoint
from sparring_mock.player.launcher import write_build
from tests.support import learners
from tests.support.commands import Trainer, quick, sets, sparring

trained_return = functools.partial(learners.trained_return, max_steps=4e4)


@pytest.mark.parametrize(
    "options",
    [("continuous=2", "branches=0"), ("continuous=0", "branches=2"), ("branches=2", "masks=true")],
    ids=str,
)
def test_each_kind_of_action_is_learned_and_the_model_plays_it(options):
    assert trained_return("match", *options) > 0.85


def test_large_inputs_are_learned_with_normalisation_and_not_without():
    options = "match", "continuous=0", "offset=50"
    assert trained_return(*options) > 0.95
    assert trained_return(*options, normalize="false") < 0.6


def test_a_time_limit_is_not_a_death():
    assert trained_return("endure") == 0.5  # it stays, for the steps that it will never see
    assert trained_return("endure", "deadly_limit=true") == 1


def test_a_task_of_many_steps_is_learned():
    assert trained_return("reach") > 6


@pytest.mark.slow
def test_ragged_behaviors_are_learned_together_over_several_builds(tmp_path):
    (tmp_path / "c.yaml").write_text(sparring("config", "--mock=crowd", *sets(max_steps=3e4)).out, "utf-8")
    build = write_build(tmp_path, "crowd", ["--option=agents=40"])
    result = sparring(
        "learn", "c.yaml", "--env", build, "--num-envs=2", "--base-port=0", "--seed=1", "--json"
    ).json
    assert {name: each["mean_return"] > 0.8 for name, each in result["behaviors"].items()} == {
        "Walker": True,
        "Chooser": True,
    }


@pytest.mark.slow
def test_the_hummingbirds_default_config_learns_to_feed():
    """When a bird first finds nectar is luck, so this stops at a return and not at a step."""
    with Trainer("--mock=hummingbird", "--seed=1") as trainer:
        returns = []
        while max(returns, default=0) < 20 and len(returns) < 20:
            trainer.wait_for("| return", times=len(returns) + 1)
            returns = [float(each) for each in re.findall(r"\| return (\S+)", trainer.said)]
    assert max(returns) >= 20


def test_one_seed_gives_one_result():
    def weights(seed):
        flags = "--mock=crowd", "--num-envs=2", f"--seed={seed}", "--force", "--json", *sets(max_steps=5000)
        path = sparring("learn", *flags).json["behaviors"]["Walker"]["checkpoint"]
        return np.concatenate([v.ravel() for _, v in sorted(read_checkpoint(Path(path)).arrays.items())])

    first = weights(3)
    assert np.array_equal(first, weights(3)) and not np.array_equal(first, weights(4))


def test_cuda_trains_where_there_is_one_and_is_refused_where_there_is_none():
    outcome = sparring("learn", "--mock=match", "--torch-device=cuda", "--seed=1", "--json")
    if torch.cuda.is_available():
        assert "on cuda" in outcome.err and outcome.json["behaviors"]["Match"]["mean_return"] > 0.8
    else:
        assert "sees 0 CUDA devices" in outcome.refusal


def test_a_critic_that_learns_while_the_game_steps_ends_as_one_that_learns_at_once():
    build = sparring("mock", "reach", "--write-build=build").out.strip()
    Path("c.yaml").write_text("default_settings: {trainer_type: ppo}", "utf-8")
    places = {"wire": [f"--env={build}", "--base-port=0"], "here": ["--mock=reach"]}
    for name, where in places.items():  # 60 batches in an update, which is more than the messages between two
        assert (
            sparring("learn", "c.yaml", *where, f"--run-id={name}", "--seed=1", *quick(batch_size=25)).code
            == 0
        )
    wire, here = (read_checkpoint(Path(f"results/{name}/Reach/checkpoint.safetensors")) for name in places)
    assert wire.header.updates == here.header.updates > 3
    learned = [name for name in wire.arrays if name.startswith(("policy.", "learner."))]
    assert learned and all(np.array_equal(wire.arrays[name], here.arrays[name]) for name in learned)
