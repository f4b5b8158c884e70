"""What holds for every trainer type, and the taught network."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from sparring.checkpoints.format import read_checkpoint
from sparring.rollout.trajectories import TrajectoryBuffer
from sparring.settings import load_settings
from sparring_bridge import Actions, ActionSpec
from sparring_mock.player.launcher import write_build
from sparring_mock.registry import GAMES, find_game
from tests.support.commands import contents, sets, sparring
from tests.support.learners import make_learner, played_return, trained_return
from tests.support.wire import make_steps

SMALL = {
    "dqn": {"hidden_units": 16, "normalize": "true", "buffer_init_steps": 200, "steps_per_update": 32},
    "q_table": {"bins": 4, "low": -0.2, "high": 0.2},
    "genetic": {"population_size": 12, "champion_episodes": 4, "normalize": "true"},
    "taught": {"hidden_units": 16, "normalize": "true", "buffer_init_steps": 200, "steps_per_update": 32},
}
CHECKPOINT = Path("results/unnamed/CartPole/checkpoint.safetensors")


def config(trainer_type, **changes):
    settings = {"trainer_type": trainer_type, "max_steps": 3000, "summary_freq": 1000, "time_horizon": 8}
    Path("c.yaml").write_text("default_settings:\n  max_steps: 1\n", "utf-8")
    return "c.yaml", "--seed=1", "--json", *sets(**{**settings, **SMALL[trainer_type], **changes})


@pytest.mark.parametrize("trainer_type", SMALL)
def test_a_run_saves_resumes_and_exports(trainer_type):
    def learn(*flags, **changes):
        return sparring("learn", *config(trainer_type, **changes), "--mock=cartpole", *flags).json

    learn()
    first, model = read_checkpoint(CHECKPOINT), Path("results/unnamed/CartPole.onnx").read_bytes()
    assert first.header.updates > 0
    assert (
        sparring("export", "results/unnamed", "-o", "again.onnx").code == 0
        and Path("again.onnx").read_bytes() == model
    )

    learn("--resume")  # it has had its steps, so this only loads and saves
    again = read_checkpoint(CHECKPOINT)
    assert again.arrays.keys() == first.arrays.keys()
    assert all(np.array_equal(values, again.arrays[name]) for name, values in first.arrays.items())

    assert learn("--resume", max_steps=6000)["behaviors"]["CartPole"]["steps"] >= 6000
    assert read_checkpoint(CHECKPOINT).header.updates > first.header.updates
    before = contents(Path("results"))
    assert learn("--resume", "--inference", max_steps=500)["finished"] and contents(Path("results")) == before
    assert learn("--initialize-from=unnamed", "--run-id=second")["finished"]

    learn("--force")
    assert Path("results/unnamed/CartPole.onnx").read_bytes() == model  # one seed gives one result


@pytest.mark.parametrize(
    ("package", "trainer_type"),
    [  # each trainer type is quick with one of the packages
        pytest.param(package, trainer_type, marks=[pytest.mark.slow] if (row + column) % 2 else [])
        for row, package in enumerate(["1.0.8", "3.0.0"])
        for column, trainer_type in enumerate(SMALL)
    ],
)
def test_it_trains_over_the_wire_and_its_model_keeps_to_the_contract(trainer_type, package, tmp_path):
    build = write_build(tmp_path, "cartpole", [f"--package={package}"])
    result = sparring("learn", *config(trainer_type), "--env", build, "--base-port=0").json
    path = result["behaviors"]["CartPole"]["model"]
    model, is_legacy = onnx.load(path), package == "1.0.8"
    onnx.checker.check_model(model, full_check=True)
    assert ("action" in {each.name for each in model.graph.output}) == is_legacy
    sampled = sparring("eval", path, "--mock=cartpole", "--seed=2", "--episodes=32", "--json").json
    assert sampled["mean_return"] == played_return(path, "cartpole", episodes=32)


@pytest.mark.parametrize(
    ("game", "settings", "words"),
    [
        (
            "reach",
            {"trainer_type": "dqn"},
            "dqn cannot train 'Reach': it compares the values of discrete choices",
        ),
        ("match", {"trainer_type": "q_table"}, "q_table cannot train 'Match': it compares"),
        ("cartpole", {"trainer_type": "q_table"}, "not a whole number. Set bins"),
        ("cartpole", {"trainer_type": "q_table", "bins": "[2, 3]"}, "bins lists 2 values for 4 observations"),
        ("cartpole", {"trainer_type": "q_table", "bins": 2, "low": 3}, "low is not below high"),
        ("xor", {"trainer_type": "taught"}, "'xor' has no heuristic"),
        (
            "snake",
            {"trainer_type": "taught", "teacher": "heuristic:cartpole"},
            "'cartpole' has no heuristic for 'Snake'",
        ),
        ("xor", {"trainer_type": "taught", "teacher": "gone.onnx"}, "no model at gone.onnx"),
        ("xor", {"trainer_type": "genetic", "hidden_units": 4096, "num_layers": 2}, "lower hidden_units"),
        ("xor", {"trainer_type": "genetic", "crossover_cut": 99}, "crossover_cut is 99"),
        ("xor", {"trainer_type": "genetic", "elites": 64}, "below population_size"),
        ("sensors", {"trainer_type": "genetic"}, "the sensor 'CameraSensor'"),
    ],
)
def test_a_trainer_that_does_not_suit_says_why_before_it_touches_anything(game, settings, words):
    Path("results/unnamed").mkdir(parents=True)
    Path("results/unnamed/configuration.yaml").write_text("an earlier run", "utf-8")
    before = contents(Path("results"))
    refusal = sparring("learn", f"--mock={game}", "--force", *sets(**settings)).refusal
    assert words in refusal and "Training" not in refusal and contents(Path("results")) == before


def test_another_trainer_type_starts_from_its_own_hyperparameters_and_says_what_has_no_effect():
    outcome = sparring("config", "--mock=xor", "--json", *sets(n_step=2, trainer_type="q_table"))
    own = outcome.json["default_settings"]["hyperparameters"]
    assert (own["learning_rate"], own["n_step"]) == (0.1, 2) and "batch_size" not in own
    assert "are for ppo, so q_table uses its defaults" in outcome.err
    assert "normalize has no effect on q_table" in outcome.err


@pytest.mark.parametrize("game", [game for game in GAMES if find_game(game).shipped_configs()])
def test_every_shipped_config_loads_without_a_warning(game):
    configs = find_game(game).shipped_configs().values()
    assert configs and [load_settings(path)[1] for path in configs] == [[]] * len(configs)


def test_a_population_of_another_size_carries_on_from_the_saved_one():
    sparring("learn", *config("genetic"), "--mock=cartpole")
    saved = read_checkpoint(CHECKPOINT).arrays["learner.genomes"]
    sparring("learn", *config("genetic", population_size=30), "--mock=cartpole", "--resume")
    larger = read_checkpoint(CHECKPOINT).arrays["learner.genomes"]
    assert len(larger) == 30 and np.array_equal(larger[:12], saved)


def test_a_run_that_ends_before_its_first_update_says_so():
    assert "is untrained" in sparring("learn", "--mock=gravity-run", "--set=max_steps=100").out


def test_an_overflow_keeps_the_last_good_checkpoint():
    game = "--mock=tests.support.games:Overpaid"
    assert "NaN or infinite" in sparring("learn", *config("dqn"), game).refusal
    assert read_checkpoint(CHECKPOINT).header.step == 0


def test_the_taught_network_is_labelled_on_the_states_that_it_visits_itself():
    asked = []

    def teacher(observations, allowed):
        asked.append(observations[0])
        return Actions(np.full((len(allowed), 1), 0.5), (observations[0] > 0).astype(int))

    learner = make_learner(
        "taught", ActionSpec(1, (2,)), 1, teacher=teacher, buffer_init_steps=0, steps_per_update=1
    )
    buffer, seen = TrajectoryBuffer(learner.policy.spec, horizon=1), np.linspace(-1, 1, 200)
    for steps in make_steps(range(200), seen, choices=2), make_steps(range(200), choices=2, done=True):
        decision = learner.exploration_policy.respond(steps)
        for trajectories in buffer.add(steps, decision.actions, decision.outputs)[0]:
            learner.add_trajectories(trajectories)
    learner.update(0, lambda: False)
    continuous, discrete = learner.policy.act(make_steps([0, 1], [-0.5, 0.5], choices=2)).actions
    assert np.allclose(np.concatenate(asked)[:, 0], seen)
    assert discrete.tolist() == [[0], [1]] and continuous == pytest.approx(0.5, abs=0.05)


@pytest.mark.slow
def test_the_taught_snake_eats_nine_tenths_of_what_its_teacher_does():
    board = "snake", "width=16", "height=12"
    pupil = trained_return(*board, config="taught", max_steps=1e5, episodes=512)
    teacher = sparring(
        "eval",
        "heuristic",
        "--mock=snake",
        *(f"--option={o}" for o in board[1:]),
        "--episodes=512",
        "--seed=2",
        "--json",
    )
    assert pupil + 10 > 0.9 * (teacher.json["mean_return"] + 10) > 100


def test_a_model_can_teach():
    assert trained_return("xor", config="genetic", max_steps=2e4) == 1
    shutil.copy("results/unnamed/Xor.onnx", "teacher.onnx")
    assert trained_return("xor", trainer_type="taught", teacher="teacher.onnx", max_steps=5000) == 1


def test_the_heuristic_plays_a_scene_that_has_its_behavior(tmp_path):
    flags = "--env", write_build(tmp_path, "cartpole", ["--option=agents=2"]), "--base-port=0", "--episodes=2"
    assert sparring("eval", "heuristic", *flags, "--json").json["mean_return"] == 500
    assert "'reach' has no heuristic" in sparring("eval", "heuristic", "--mock=reach").refusal
