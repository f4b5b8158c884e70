"""Each probe game is won with its ability, and not without."""

import pytest

from tests.support.commands import sets, sparring
from tests.support.learners import played_return, trained_return

GAIL = {
    f"reward_signals.gail.{key}": value
    for key, value in {
        "demo_path": "lock.demo",
        "strength": 0.02,
        "gamma": 0.8,
        "learning_rate": 0.002,
        "network_settings.hidden_units": 32,
    }.items()
}
VAIL = {**GAIL, "reward_signals.gail.use_vail": "true", "reward_signals.gail.use_actions": "true"}
CLONING = {"behavioral_cloning.demo_path": "lock.demo"}


@pytest.mark.parametrize(
    ("config", "actions", "settings"),
    [
        ("memory", "discrete", {"max_steps": 14_000}),
        pytest.param(
            "memory", "continuous", {"max_steps": 14_000, "shared_critic": "true"}, marks=pytest.mark.slow
        ),
        ("sac", "hybrid", {"max_steps": 5000, "steps_per_update": 20}),
        pytest.param("poca", "discrete", {"max_steps": 10_000}, marks=pytest.mark.slow),
    ],
)
def test_recall_is_won_with_memory(config, actions, settings):
    memory = "{sequence_length: 8, memory_size: 16}"
    assert trained_return("recall", f"actions={actions}", config=config, memory=memory, **settings) > 0.9


def test_recall_is_not_won_without():
    assert trained_return("recall", max_steps=40_000, episodes=400) < 0.15


@pytest.mark.parametrize(("game", "steps"), [("spot", 2500), ("pick", 3500)])
def test_a_clue_in_a_picture_or_among_entities_is_found(game, steps):
    assert trained_return(game, max_steps=steps) > 0.9
    assert played_return(f"results/ppo/{game.title()}.onnx", game, "clue=false", episodes=2000) < 0.1


def test_one_layer_obeys_a_goal_only_if_the_goal_sets_its_weights():
    assert trained_return("obey", config="goal", max_steps=12_000, episodes=400) > 0.95
    assert trained_return("obey", config="goal", goal_conditioning_type="none", episodes=400) < 0.75


@pytest.mark.parametrize(
    "actions",
    ["hybrid", *(pytest.param(each, marks=pytest.mark.slow) for each in ("discrete", "continuous"))],
)
def test_sac_learns_from_steps_that_are_too_few_for_ppo(actions):
    few = {"max_steps": 2500, "hidden_units": 16, "episodes": 400}
    assert trained_return("obey", f"actions={actions}", config="sac", steps_per_update=6, **few) > 0.8
    assert trained_return("obey", f"actions={actions}", **few) < 0.7


@pytest.mark.parametrize(("config", "is_won"), [("poca", True), ("default", False)])
def test_only_poca_credits_a_member_who_has_died(config, is_won):
    result = sparring("learn", config, "--mock=relay", "--seed=1", "--json", "--set=max_steps=14000").json
    played = sparring("eval", "results/ppo/Relay.onnx", "--mock=relay", "--seed=1", "--json").json
    for score in result["behaviors"]["Relay"]["mean_group_return"], played["mean_group_return"]:
        assert score > 0.85 if is_won else score < 0.3


@pytest.mark.parametrize(
    ("config", "opponent", "is_won"),
    [
        ("self_play", "self", True),
        pytest.param("self_play", "rival", True, marks=pytest.mark.slow),
        ("default", "novice", False),
    ],
)
def test_self_play_beats_the_champion_and_training_against_a_novice_does_not(config, opponent, is_won):
    result = sparring(
        "learn", config, "--mock=duel", f"--option=opponent={opponent}", "--seed=1", "--json"
    ).json
    for behavior in result["behaviors"].values():
        score = played_return(behavior["model"], "duel", "opponent=champion")
        assert score > 0.3 if is_won else score < -0.3


@pytest.mark.parametrize(
    ("config", "settings"),
    [
        pytest.param("curiosity", {"max_steps": 50_000}, id="curiosity"),
        pytest.param("rnd", {"max_steps": 40_000}, id="rnd"),
        pytest.param("default", {**GAIL, "max_steps": 30_000}, id="gail"),
        pytest.param("default", {**VAIL, "max_steps": 45_000}, id="vail"),
        pytest.param("default", {**CLONING, "max_steps": 10_000}, id="cloning beside ppo"),
        pytest.param("poca", {**CLONING, "max_steps": 8000}, id="cloning beside poca"),
        pytest.param("sac", {**CLONING, "max_steps": 4000, "steps_per_update": 20}, id="cloning beside sac"),
    ],
)
@pytest.mark.slow
def test_the_lock_opens_to_curiosity_or_a_demonstration(config, settings):
    assert sparring("record", "heuristic", "--mock=lock", "-o", "lock.demo").code == 0
    assert trained_return("lock", config=config, **settings) == 1


def test_the_lock_stays_shut_without():
    assert trained_return("lock", max_steps=60_000) == 0


def test_a_threaded_run_learns():
    assert trained_return("reach", threaded="true", max_steps=40_000) > 5


def test_a_picture_too_small_for_its_encoder_names_those_that_fit():
    refusal = sparring("learn", "--mock=sensors", *sets(vis_encode_type="nature_cnn")).refusal
    assert "needs 36 pixels a side" in refusal and "fully_connected" in refusal
