"""How much noise a model of `auto` has, and that the run's score is that of the model."""

import numpy as np
import pytest

import sparring as api
from sparring.algorithms.auto.chosen_settings import KEEPS_NOISE
from sparring.algorithms.auto.policy import PLAY
from sparring.algorithms.auto.trials import Play, Trials
from sparring.metrics.recent_return import RecentReturn
from sparring.rollout.episodes import EpisodeTracker
from sparring_bridge import ActionSpec
from sparring_mock.batched import BatchedGame
from sparring_mock.contract import Contract, Sensor
from tests.support.commands import sparring
from tests.support.learners import ONE_OF_EACH, learner_for, message

SMALL = {"hidden_units": 32, "batch_size": 64, "seed": 1}


class Aim(BatchedGame):
    """One shot, which loses whatever it misses 0 by."""

    def __init__(self, options, seed):
        super().__init__(options, seed, Contract("Aim", (Sensor("x", (1,)),), ActionSpec(1)), 32)

    def begin(self, agents):
        pass

    def advance(self, actions):
        return 1 - np.abs(actions.continuous[:, 0]), np.ones(self.agents, bool)

    def observe(self, agents):
        return [np.ones((len(agents), 1))]


class Doors(BatchedGame):
    """One of four doors opens, and nothing shows which. Keeping to one door seldom gets out."""

    def __init__(self, options, seed):
        super().__init__(
            options, seed, Contract("Doors", (Sensor("x", (1,)),), ActionSpec(1), max_step=12), 32
        )
        self.doors = np.zeros(32, int)

    def begin(self, agents):
        self.doors[agents] = self.rng.integers(4, size=len(agents))

    def advance(self, actions):
        is_out = np.digitize(actions.continuous[:, 0], [-0.5, 0, 0.5]) == self.doors
        return is_out * 1.0, is_out

    def observe(self, agents):
        return [np.ones((len(agents), 1))]


def trained(game, max_steps):
    mock = f"{__name__}:{game}"
    behavior = api.train("auto", mock=mock, max_steps=max_steps, **SMALL)["behaviors"][game]
    return behavior, api.evaluate(behavior["model"], mock=mock, episodes=500)["mean_return"]


def spread(model):
    return api.load_policy(model).answer([np.ones((200, 1), np.float32)]).continuous.std()


def test_the_score_is_that_of_the_smooth_model_and_export_writes_either_kind():
    behavior, played = trained("Aim", 6000)
    assert behavior["score"] == pytest.approx(played, abs=0.03) and played > 0.9
    assert spread(behavior["model"]) < 1e-6 and KEEPS_NOISE not in behavior["choices"]
    assert sparring("export", "results/unnamed", "-o", "noisy.onnx", "--no-deterministic").code == 0
    assert api.evaluate("noisy.onnx", mock=f"{__name__}:Aim", episodes=500)["mean_return"] < played - 0.05


def test_a_game_in_which_randomness_pays_keeps_it():
    behavior, played = trained("Doors", 4000)
    assert KEEPS_NOISE in behavior["choices"] and played > 0.4  # one door earns 0.25
    assert behavior["score"] == pytest.approx(played, abs=0.2)
    assert sparring("export", "results/unnamed", "-o", "calm.onnx", "--deterministic").code == 0
    assert spread("calm.onnx") < 1e-6 < spread(behavior["model"])


def test_a_model_that_never_samples_cannot_be_asked_to():
    api.train("auto", mock="xor", trainer_type="dqn", max_steps=100)
    outcome = sparring("export", "results/unnamed", "-o", "a.onnx", "--no-deterministic")
    assert outcome.code and "A model of dqn cannot sample" in outcome.err


def test_a_quarter_of_the_episodes_are_calm_to_their_end_and_a_group_plays_alike():
    policy = learner_for(ONE_OF_EACH, trainer_type="auto").policy
    policy.normalizer.update(np.float32([[0], [1]]))
    policy.calm_share, steps = 0.25, message(range(80), np.zeros(80), group_ids=1 + np.arange(80) // 2)
    first, second = (policy.exploration_policy.respond(steps) for _ in range(2))
    is_calm = first.outputs[PLAY] == Play.CALM
    assert is_calm.sum() == 20 and (is_calm[::2] == is_calm[1::2]).all() and not second.outputs[PLAY].any()
    models = policy.respond(steps).actions.continuous[:, 0]
    assert (np.isclose(second.actions.continuous[:, 0], models, atol=1e-6) == is_calm).all()


@pytest.mark.parametrize(
    ("lead", "paid_before", "pays"),
    [(0.8, False, True), (0.4, False, False), (0.4, True, True), (0.1, True, False)],
)
def test_noise_needs_a_clear_lead_to_be_kept_and_a_small_one_to_stay(lead, paid_before, pays):
    """Returns are ±1 around their means, so a difference's standard error is about 0.21."""
    trials, tracker, agents = Trials(noise_pays=paid_before), EpisodeTracker(), np.arange(128)
    is_calm = agents < 32
    trials.add(tracker.add(message(agents, agents)), agents, np.where(is_calm, Play.CALM, Play.NOISY))
    ended = tracker.add(message(agents, agents, rewards=(-1.0) ** agents + lead * ~is_calm, done=True))
    assert trials.add(ended, agents[:0], agents[:0]) == agents[is_calm == paid_before].tolist()
    assert trials.judge() == pays


def test_the_score_leaves_out_the_other_episodes_and_reaches_back_only_for_ten():
    tracker = EpisodeTracker()
    recent = RecentReturn(tracker, summary_freq=1)
    for serial in range(100):
        recent.add(tracker.add(message([7], [0])), 1000 * serial)
        ended = tracker.add(message([7], [0], rewards=serial, done=True))
        recent.add(ended, 1000 * serial + 999, [serial] * (serial % 4 > 0))
    assert (recent.estimate.episodes, recent.estimate.own) == (10, np.mean(range(60, 100, 4)))
