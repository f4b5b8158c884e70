import numpy as np
import pytest

from sparring_bridge import Actions, SparringError
from sparring_bridge.arousal.features import Feature
from sparring_bridge.motion import Recording
from sparring_bridge.side_channel.samplers import Constant
from sparring_mock import GameEnvironment, make_game
from sparring_mock.games.arousal.game import ACCURACY, closeness
from sparring_mock.games.arousal.people import generate_takes
from tests.support.players import write_clips


@pytest.fixture(scope="module")
def takes():
    return generate_takes(np.random.default_rng(0), 2000, 101)


def guess(environment, tick, values):
    ((key, steps),) = tick.steps.items()
    count = steps.decision_count
    answers = np.broadcast_to(np.float32(values), count)[:, None]
    environment.send({key: Actions(answers, np.zeros((count, 0), np.int64))})
    return environment.receive(0)


def test_closeness_is_the_papers():
    np.testing.assert_allclose(closeness(np.array([0, 0.5, 1, 2])), [1, 0, -0.648, -1.086], atol=5e-4)
    np.testing.assert_allclose(closeness(np.array([0.235, 0.042, 0.023])), [0.5, 0.91, 0.95], atol=1e-3)


@pytest.mark.parametrize(
    ("options", "rewards", "ended"),
    [
        ({}, [1, 0, 0], [0, 1, 2]),
        ({"reward": "frequent"}, [1, 0.573, -1.049], [0, 1, 2]),  # a guess beyond 1 counts as 1
        ({"rule": "any-of-200"}, [1, 0, 0], [0]),
        ({"rule": "any-of-200", "reward": "frequent"}, [1, 0.000573, -0.001049], [0]),
    ],
)
def test_rewards_and_endings(tmp_path, options, rewards, ended):
    environment = GameEnvironment(
        make_game("arousal", {"agents": 3, "data": write_clips(tmp_path, 1), **options})
    )
    (steps,) = guess(environment, environment.receive(0), [-0.7, -0.6, 5]).steps.values()  # the label is -0.8
    np.testing.assert_allclose(np.bincount(steps.ids, steps.rewards), rewards, rtol=2e-3)
    assert steps.ids[steps.done].tolist() == ended and steps.observations[0].shape[1] == 100


def test_the_threshold_is_an_environment_parameter(tmp_path):
    environment = GameEnvironment(make_game("arousal", {"agents": 100, "data": write_clips(tmp_path, 1)}))
    tick, accuracies = environment.receive(0), []
    for threshold in (0.75, 0.8):  # a guess that is 0.1 off has a closeness of 0.784
        environment.set_parameter("threshold", Constant(threshold))
        tick = guess(environment, tick, -0.7)
        accuracies += [stat.value for stat in tick.stats if stat.name == ACCURACY]
    assert accuracies == [1, 0]


def test_an_option_that_the_config_contradicts_is_refused():
    environment = GameEnvironment(make_game("arousal", {"threshold": 0.9}))
    environment.set_parameter("threshold", Constant(0.5))
    with pytest.raises(SparringError, match="disagree"):
        guess(environment, environment.receive(0), 0)


@pytest.mark.parametrize(("rule", "passes"), [("one-guess", False), ("any-of-200", True)])
def test_blind_guessing_passes_even_the_last_lesson_of_the_original_rule_and_not_the_first_of_ours(
    rule, passes
):
    environment = GameEnvironment(make_game("arousal", {"rule": rule, "threshold": 0.95 if passes else 0.5}))
    tick, rng, accuracies = environment.receive(0), np.random.default_rng(0), []
    for _ in range(600 if passes else 20):
        tick = guess(environment, tick, rng.uniform(-1, 1, 256))
        accuracies += [stat.value for stat in tick.stats if stat.name == ACCURACY]
    assert np.mean(accuracies) > 0.97 if passes else np.mean(accuracies) < 0.3


@pytest.mark.parametrize("feature", Feature)
def test_training_sees_what_a_live_agent_would(takes, feature):
    expected = takes.speeds(feature)
    for take in range(12):
        poses = takes.head[take], takes.rotation[take], *takes.hands[take].swapaxes(0, 1)
        live = Recording("", 0.02 * np.arange(101), *poses).speeds(feature)
        np.testing.assert_allclose(live[-90:], expected[take, -90:], atol=1e-6)  # a flying start is doubted


def test_pace_follows_arousal_and_walking_and_looking_do_not(takes):
    pace = np.log(takes.speeds(Feature.TRACKING).mean(axis=(1, 2)))
    walking = np.linalg.norm(np.diff(takes.head, axis=1), axis=2).mean(axis=1)
    looking = np.linalg.norm(np.diff(takes.rotation, axis=1), axis=2).mean(axis=1)
    assert np.corrcoef(takes.arousal, pace)[0, 1] > 0.99
    for other in (walking, looking, takes.head[:, 0, 1], takes.activity):
        assert other.std() > 0 and abs(np.corrcoef(other, pace)[0, 1]) < 0.07


def test_each_seed_has_its_own_people():
    first, again, other = (
        next(iter(make_game("arousal", seed=s).start().values())).observations[0] for s in (1, 1, 2)
    )
    assert np.array_equal(first, again) and not {row.tobytes() for row in first} & {
        row.tobytes() for row in other
    }
