"""Breeding and trials by hand, and what evolves."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring.algorithms.genetic.breeding import Breeder
from sparring.algorithms.genetic.topology import Topology
from sparring.algorithms.genetic.trials import Trials
from sparring.environments.factory import EnvironmentSpec, find_config
from sparring.run.learn import learn
from sparring.run.options import RunOptions
from sparring.settings import load_settings
from sparring.settings.hyperparameters import GeneticSettings
from sparring_bridge import ActionSpec
from sparring_mock import GameEnvironment, make_game
from sparring_mock.player.launcher import write_build
from tests.support.commands import sets, sparring
from tests.support.data import real
from tests.support.learners import make_learner, played_return, trained_return
from tests.support.wire import make_steps

AUTHORS = Topology(9, 1, 14, 1, "tanh")
ORIGINAL = load_settings(find_config("gravity-run", "original"))[0].behaviors["GravityRun"].hyperparameters


def breeder(**settings):
    return Breeder(AUTHORS, GeneticSettings(**settings), np.random.default_rng(0))


def by_neuron(genomes):
    """Return [members, neurons], and insist that each neuron's genes are equal."""
    firsts = np.unique(AUTHORS.neuron_of_gene, return_index=True)[1]
    assert (genomes == genomes[:, firsts][:, AUTHORS.neuron_of_gene]).all()
    return genomes[:, firsts]


@pytest.mark.parametrize(
    ("activation", "expected"),
    [("relu", 3 * 2 + 1), ("tanh", 3 * np.tanh(2) + 1), ("sigmoid", 3 / (1 + np.exp(-2)) + 1)],
)
def test_a_network_by_hand(activation, expected):
    genome = np.float32([0.5, 1, -0.25, 1, 3])  # a hidden neuron's bias and two weights, then the output's
    assert Topology(2, 1, 1, 1, activation).forward(genome, np.float32([[2, 2]])).item() == pytest.approx(
        expected
    )


@given(st.integers(0, 3), st.integers(1, 5))
def test_one_pass_gives_each_row_its_own_networks_answer(layers, units):
    topology, rng = Topology(3, layers, units, 2, "tanh"), np.random.default_rng(0)
    genomes, features = rng.normal(size=(6, topology.genes)), rng.normal(size=(6, 3))
    alone = [topology.forward(genome, row[None])[0] for genome, row in zip(genomes, features, strict=True)]
    np.testing.assert_allclose(topology.forward(genomes, features), alone)


@pytest.mark.parametrize(
    ("settings", "switches"),
    [
        ({"crossover": "none"}, {0}),
        ({"crossover": "single_point"}, {1}),
        ({"crossover": "multi_point", "crossover_points": 4}, {4}),
        ({"crossover": "uniform"}, set(range(3, 12))),
    ],
)
def test_crossover_takes_whole_neurons(settings, switches):
    children = by_neuron(breeder(**settings).cross(np.zeros((300, 155)), np.ones((300, 155))))
    counts = set(np.count_nonzero(np.diff(children), axis=1))
    assert counts >= switches if settings["crossover"] == "uniform" else counts == switches
    assert np.diff(children).any(axis=0).all() == (settings["crossover"] != "none")  # a cut can fall anywhere


def test_mutation_shifts_whole_neurons_at_its_rate_by_up_to_its_offset():
    shifts = breeder(mutation_rate=0.3).mutate(np.zeros((2000, 155), np.float32))
    assert by_neuron(shifts != 0).mean() == pytest.approx(0.3, abs=0.01)
    assert (shifts.min(), shifts.max()) == pytest.approx((-0.2, 0.2), abs=1e-3)


def test_the_original_config_breeds_as_the_author_does():
    original = Breeder(AUTHORS, ORIGINAL, np.random.default_rng(0))
    assert original.draw().shape == (20, 155) and 0.29 < np.abs(original.draw()).max() <= 0.3
    ranked = np.repeat(np.arange(20, dtype=np.float32)[:, None], 155, axis=1)
    children = original.next_generation(ranked)
    assert (children[:5] == ranked[:5]).all() and 0.09 < np.abs(children - children.round()).max() <= 0.1
    parents = by_neuron(children.round())
    first, second = parents[:, 0], parents[:, -1]
    assert (first == parents[:, :7].T).all() and (second == parents[:, 7:].T).all()
    assert list(zip(first[5:9], second[5:9], strict=True)) == [(0, 0), (1, 1), (0, 1), (1, 0)]
    assert (first[9:] != second[9:]).all() and parents.max() == 4


def trials_of(members, episodes=1, longest=100):
    """Member m always answers tanh(m / 100)."""
    policy = make_learner("genetic", ActionSpec(1), 1, network={"num_layers": 0}).policy
    trials = Trials(policy, longest)
    trials.begin(np.float32([[member / 100, 0] for member in range(1, members + 1)]), episodes)

    def respond(*entries, **more):
        decision = trials.respond(make_steps(*entries, **more))
        return np.round(100 * np.arctanh(decision.actions.continuous[:, 0])).tolist(), decision.recorded

    return trials, respond


def test_three_networks_are_shared_out_between_two_agents():
    trials, respond = trials_of(3)
    assert respond([7, 8], rewards=99)[0] == [1, 2]  # a first entry's reward was earned by no network
    assert respond([7, 7, 8], rewards=[1, 0, 2], done=[True, False, False])[0] == [3, 2]
    answers, recorded = respond([8, 7, 8], rewards=[3, 4, 0], done=[True, False, False])
    assert answers == [3, 0] and recorded.size == 2 and not trials.is_done  # agent 8 now idles
    respond([7, 8], rewards=[5, 50], done=True)
    assert trials.is_done and trials.mean_returns.tolist() == [1, 5, 9]


def test_an_abandoned_episode_is_played_again_from_its_start():
    trials, respond = trials_of(1, episodes=2)
    respond([0, 1])
    respond([0, 1], rewards=[4, 100], done=[True, False])
    trials.abandon(0)
    assert respond([0, 1])[0] == [1, 0]
    respond([0], rewards=2, done=True)
    assert trials.is_done and trials.mean_returns.tolist() == [3]


def test_episodes_that_never_end_are_cut_and_still_serve_every_network():
    trials, respond = trials_of(2, longest=3)
    history = [respond([0], rewards=1) for _ in range(10)]
    assert [answers for answers, _ in history] == [[1]] * 3 + [[0]] * 3 + [[2]] * 3 + [[0]]
    assert history[3][1].interrupted.tolist() == [True] and trials.mean_returns.tolist() == [3, 3]


def play_round(learner, environment):
    while not learner.is_ready:
        tick = environment.receive(0)
        for source in tick.abandoned:
            learner.exploration_policy.abandon(source)
        environment.send(
            {key: learner.exploration_policy.respond(steps).actions for key, steps in tick.steps.items()}
        )
        learner.control_environment(environment, is_alone=True)
    return learner.update(0, lambda: False)


def test_the_champion_is_chosen_on_fresh_episodes_and_not_by_a_lucky_one():
    learner = make_learner(
        "genetic", ActionSpec(1), 1, population_size=3, elites=2, contenders=2, champion_episodes=1
    )
    learner.policy.genome = learner.genomes[2].copy()
    ranked = learner.genomes.copy()
    for returns in (
        [100, 5, 0],
        [1, 2, 3],
    ):  # the lucky one leads; then the last champion, it and the runner-up
        learner.exploration_policy.respond(make_steps(range(3)))
        learner.exploration_policy.respond(make_steps(range(3), rewards=returns, done=True))
        stats = learner.update(0, lambda: False)
    assert np.array_equal(learner.policy.genome, ranked[1]) and stats == {"Genetic/Champion Return": 3}


@pytest.mark.parametrize(
    ("returns", "redrawn"), [([4, 4.1, 4], True), ([4, 4.3, 4], False), ([6, 6, 6], False)]
)
def test_a_hopeless_first_generation_is_drawn_anew(returns, redrawn):
    learner = make_learner(
        "genetic", ActionSpec(1), 1, population_size=3, elites=2, restart_below=5, restart_spread=0.2
    )
    best = learner.genomes[np.argmax(returns)].copy()
    learner.exploration_policy.respond(make_steps(range(3)))
    learner.exploration_policy.respond(make_steps(range(3), rewards=returns, done=True))
    learner.update(0, lambda: False)
    assert np.array_equal(learner.genomes[0], best) != redrawn


def test_a_generation_shares_a_course_and_the_contenders_do_not():
    game, courses = make_game("gravity-run", {"agents": 8}), []
    learner = make_learner(
        "genetic", ActionSpec(branches=(2,)), 9, population_size=20, shared_course="course"
    )
    environment = GameEnvironment(game)
    for _ in range(3):
        courses.append(set())
        game.on_advance = lambda actions, rewards, ended: courses[-1].update(game.course[ended].tolist())
        play_round(learner, environment)
    assert [len(each) == 1 for each in courses] == [True, False, True] and courses[0] != courses[2]


@pytest.mark.parametrize("config", ["genetic", "default", "dqn"])
def test_an_evolved_and_a_gradient_trained_network_learn_xor(config):
    assert trained_return("xor", config=config, max_steps=2e4) == 1


def test_a_run_goes_on_until_its_last_generation_has_had_a_trial():
    heard = []
    settings = load_settings(
        find_config("xor", "genetic"), ["max_steps=1500", "champion_interval=99"], {"seed": 1}
    )[0]
    learn(RunOptions(settings, EnvironmentSpec("xor"), on_update=lambda _, stats: heard.append(stats)))
    assert [len(stats) == 1 for stats in heard] == [False, True, *[False] * (len(heard) - 3), True]
    assert heard[-2]["Genetic/Generation"] > 3 and "Genetic/Champion Return" in heard[-1]


def test_xor_needs_the_hidden_layer():
    assert trained_return("xor", config="genetic", max_steps=1e4, num_layers=0) == 0.75


def test_mixed_masked_actions_evolve_on_badly_scaled_inputs():
    settings = {"normalize": "true", "num_layers": 0, "initial_range": 0.3, "episodes_per_member": 24}
    options = "masks=true", "offset=50", "agents=512"
    assert trained_return("match", *options, config="genetic", **settings) > 0.8


@pytest.mark.slow
def test_a_runner_evolves_on_generated_patterns_that_lasts_on_the_original_ones():
    patterns = f"patterns={real('gravity-run/patterns.csv')}"
    assert trained_return("gravity-run", max_steps=5e5, episodes_per_member=1, champion_episodes=8) > 150
    assert played_return("results/unnamed/GravityRun.onnx", "gravity-run", patterns) > 150


@pytest.mark.slow
def test_ragged_behaviors_evolve_together_over_several_builds(tmp_path):
    config = sparring("config", "genetic", "--mock=crowd", *sets(max_steps=4000, population_size=30)).out
    (tmp_path / "c.yaml").write_text(config, "utf-8")
    build = write_build(tmp_path, "crowd", ["--option=agents=7"])
    result = sparring(
        "learn", "c.yaml", "--env", build, "--num-envs=2", "--base-port=0", "--seed=1", "--json"
    ).json
    assert [each["best_return"] > 0.9 for each in result["behaviors"].values()] == [True, True]
