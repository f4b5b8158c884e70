"""The diagnosis on random play: planted mistakes are named, and sound games that look odd are left alone."""

import json
import typing

import numpy as np
import pytest

from sparring.algorithms.traits import Traits
from sparring.diagnosis.behavior import BehaviorDiagnosis
from sparring.diagnosis.causes import by_cause
from sparring.diagnosis.evidence.episodes import PENALTY, PLAIN, REWARD, TIME_LIMIT
from sparring.diagnosis.setup import Setup
from sparring.rollout.episodes import EpisodeTracker
from sparring.settings.behavior import NetworkSettings
from sparring_bridge import Actions, SparringError, Steps
from sparring_bridge.core.findings import Finding
from sparring_bridge.formats.demos import read_demo
from sparring_bridge.formats.onnx_model import OnnxPolicy, load_model
from sparring_mock import make_game
from tests.support.commands import quick, sparring
from tests.support.data import ROOT, real
from tests.support.odd_games import Flappy, Odd, Oddity, Parking, Roller
from tests.support.unity_examples import BEHAVIORS

PLAIN_TRAINER = Setup()


class Followed(BehaviorDiagnosis):
    """With a tracker of its own, where a run has the trainer's."""

    def __init__(self, spec, setup=PLAIN_TRAINER):
        super().__init__(spec, setup, EpisodeTracker())

    def add(self, steps, actions):
        self.evidence.episodes.tracker.add(steps)
        super().add(steps, actions)


def play(game, decisions, setup=PLAIN_TRAINER, act=None, edit=lambda steps: steps, seed=1, **options):
    game, rng = make_game(game, options, seed), np.random.default_rng([seed, 7])
    ((key, steps),) = game.start().items()
    (contract,) = game.contracts.values()
    diagnosis = Followed(contract.spec, setup)
    for _ in range(decisions // len(steps.ids) + 1):
        actions = Actions.random(steps.decisions().allowed, contract.actions, rng)
        actions = act(steps.decisions(), actions) if act else actions
        diagnosis.add(edit(steps), actions)
        steps = game.step({key: actions})[key]
    diagnosis.digest(is_over=True)
    return diagnosis


def warnings(diagnosis):
    return {each.code: each for each in by_cause(diagnosis.findings()) if each.level == "warning"}


PLANTED = [
    (Parking, "constant-observation:5", 33_000, "Value 5 of sensor 'VectorSensor_size7' never"),
    (Parking, "blind-sensor", 9000, "Every ray of sensor 'Eyes' always hits"),
    (Parking, "blind-sensor:layers", 33_000, "No ray of sensor 'Eyes' has hit"),
    (Parking, "unseen-tag:1", 76_000, "has seen tag 1"),
    ("spot", "blind-sensor", 8200, "only one flat image"),
    ("push", "blind-sensor", 9000, "StackingSensor_size3_RayPerceptionSensor"),
    (Parking, "observation-scale:2,3", 2000, "Values 2 to 3 of"),
    (Parking, "world-coordinates:0,5", 20_000, "Values 0, 5 of"),
    (Parking, "hidden-state:4", 10_000, "values 0 to"),
    (Flappy, "hidden-state:3", 10_000, "value 0 of"),
    (Parking, "wild-values:20", 3000, "Value 0 of sensor 'VectorSensor_size7' leapt to 1,000,000"),
    (Parking, "reward-scale", 5000, "Single rewards reach"),
    ("reach", "rare-reward", 80_000, "None of the last"),
    (Parking, "ending-pays:0.1", 41_000, "Staying for 150 decisions costs 15"),
    (Parking, "reward-after-end", 9000, "at the start of an episode"),
    ("match", "reward-after-end", 2000, "at the start of an episode"),
    (Parking, "state-not-reset:speed", 20_000, "Value 4 of"),
    (Parking, "state-not-reset:position", 20_000, ""),
    (Flappy, "state-not-reset:speed", 10_000, "Value 3 of"),
    ("cartpole", "state-not-reset", 5000, "so does each of its next"),
    (Parking, "ends-twice", 20_000, "right after a longer one"),
    (Parking, "shared-reset", 30_000, "jump as if it had been reset"),
    (Parking, "dead-action:0", 25_000, "Continuous action 0 changed"),
    ("cartpole", "dead-action", 25_000, "Discrete branch 0 changed"),
    ("kart", "dead-choice:1", 25_000, "Choices 0 and 1 of discrete branch 0"),
]
CODES = {"unseen-tag": "blind-sensor", "ends-twice": "state-not-reset", "dead-choice": "dead-action"}


@pytest.mark.parametrize(("game", "mistake", "decisions", "words"), PLANTED)
def test_a_mistake_gives_one_warning_that_names_its_place(game, mistake, decisions, words):
    name = mistake.partition(":")[0]
    found = warnings(play(game, decisions, mistake=mistake, agents=64))
    assert list(found) == [CODES.get(name, name)]
    (finding,) = found.values()
    picture = finding.picture
    assert words in finding.problem and 0 < len(picture.x) <= 100
    assert all(len(each) == len(picture.x) for each in picture.series.values())
    assert all(0 <= each < len(picture.x) for each in picture.marked)
    json.dumps(vars(picture), allow_nan=False)


@pytest.mark.slow
@pytest.mark.parametrize("oddity", typing.get_args(Oddity))
def test_a_sound_game_that_looks_odd_gets_no_warning(oddity):
    assert not warnings(play(Odd, 20_000 if oddity == "wide" else 90_000, oddity=oddity))


@pytest.mark.parametrize("game", [Parking, Flappy, Roller, "endure", "match", "recall", "xor", "snake"])
def test_nor_do_bandits_quizzes_and_plain_games(game):
    assert not warnings(play(game, 45_000, agents=128))


def test_a_one_hot_that_only_moves_down_is_no_stack():
    go_left = lambda steps, actions: actions._replace(discrete=np.ones_like(actions.discrete))  # noqa: E731
    assert not warnings(play("basic", 70_000, act=go_left, agents=128))


@pytest.mark.slow
@pytest.mark.parametrize("game", sorted(BEHAVIORS.keys() - {"soccer-twos"}))
def test_unitys_examples_get_no_warning_under_unitys_models(game):
    spec = make_game(game, {}, 1).contract.spec
    model = OnnxPolicy(load_model(real(f"unity-examples/{BEHAVIORS[game]}.onnx")), spec)
    assert not warnings(play(game, 70_000, act=lambda steps, _: model.act(steps), agents=64))


@pytest.mark.parametrize(("prize", "is_warned"), [(1, False), (0.05, True)])
def test_learning_to_guess_between_two_goals_is_progress_if_the_prize_is_worth_it(prize, is_warned):
    """As in Unity's Hallway: staying costs 1, and the wrong goal 0.09."""
    rng, diagnosis = np.random.default_rng(0), Followed(make_game("reach").contract.spec)
    ids = np.arange(32)
    for episode, length in enumerate([100] * 4 + [20] * 40):
        for age in range(length + 1):
            steps = Steps.asking(ids, [rng.uniform(-1, 1, (32, 8))], 0)
            steps.rewards[:] = -0.01 * (age > 0)
            if age == length:
                steps.done[:], steps.interrupted[:] = True, length == 100
                steps.rewards[:] += (length < 100) * np.where((ids + episode) % 2, prize, -0.09)
            diagnosis.add(steps, Actions.zeros(32 * (age < length), diagnosis.evidence.spec.actions))
    diagnosis.digest(is_over=True)
    assert ("ending-pays" in [each.code for each in diagnosis.findings()]) == is_warned


@pytest.mark.parametrize(
    "game", ["tests.support.hidden_games:Cards", pytest.param("Rps", marks=pytest.mark.slow)]
)
def test_what_pays_by_something_unseen_has_no_dead_action_and_no_ending_that_pays(game):
    game = f"{real('field/games.py')}:Rps" if game == "Rps" else game
    result = sparring("learn", f"--mock={game}", "--json", *quick(max_steps=70_000, buffer_size=4096)).json
    assert not {each["code"] for each in result["findings"]} & {"dead-action", "ending-pays"}


def test_an_action_that_is_a_small_part_of_a_large_group_s_reward_is_not_dead():
    assert not warnings(play(f"{ROOT / 'benchmarks/group_credit.py'}:Crew", 32_000, members=32, groups=1))


def test_a_dead_action_in_a_group_is_named_where_the_others_move_something():
    def grouped(steps):
        return steps._replace(group_ids=1 + steps.ids // 4)

    assert "dead-action" in warnings(play("reach", 30_000, edit=grouped, mistake="dead-action:1", agents=64))


def test_a_goal_that_chance_never_reaches_is_named_despite_penalties():
    assert list(warnings(play(Parking, 80_000, bay=0.001, agents=128))) == ["rare-reward"]


def test_a_jump_at_a_fixed_point_of_each_episode_is_no_shared_reset():
    rng, diagnosis = np.random.default_rng(0), Followed(make_game("reach").contract.spec)
    seen, ids = np.zeros((10, 8)), np.arange(10)
    for time in range(1100):  # episodes of 20 steps, 2 apart, whose values all change halfway
        ages = (time + 2 * ids) % 20
        ended = ids[(ages == 0) & (time > 0)]
        lasts = seen[ended]
        seen = np.where(ages[:, None] % 10 == 0, rng.uniform(-1, 1, seen.shape), seen + 0.01)
        steps = Steps.asking(np.append(ended, ids), [np.vstack([lasts, seen])], 0)
        steps.done[: len(ended)] = True
        diagnosis.add(steps, Actions.zeros(10, diagnosis.evidence.spec.actions))
    diagnosis.digest(is_over=True)
    assert "shared-reset" not in [each.code for each in diagnosis.findings()]


def test_nor_is_a_timer_that_all_agents_share():
    assert "shared-reset" not in warnings(play(Flappy, 20_000, shares_pipes=True))


def test_the_height_of_flat_ground_is_only_a_note():
    (finding,) = play(Flappy, 33_000, sees_ground=True, agents=128).findings()
    assert (finding.code, finding.level) == ("constant-observation", "note") and "Value 5" in finding.problem


def test_a_reward_that_is_one_action_late_is_named_in_short_episodes_long_after_the_first():
    assert list(warnings(play(Roller, 30_000, pays_late=True))) == ["reward-after-end"]


def test_a_throttle_is_not_dead_because_the_speed_is_never_set():
    found = warnings(play("kart", 25_000, mistake="constant-observation:0", agents=32))
    assert "dead-action" not in found


@pytest.mark.parametrize(("pay", "level"), [(0, "warning"), (1, "note")])
def test_a_branch_that_is_always_masked_is_named(pay, level):
    def mask(steps):
        return steps._replace(allowed=steps.allowed & [True, False], rewards=0 * steps.rewards + pay)

    def act(steps, drawn):
        return drawn._replace(discrete=0 * drawn.discrete)

    found = {each.code: each for each in play(Flappy, 25_000, act=act, edit=mask, agents=128).findings()}
    assert found["dead-action"].level == level and "always masked" in found["dead-action"].problem


@pytest.mark.parametrize("is_mended", [False, True])
def test_a_missed_reset_stands_when_the_value_stops_moving_and_falls_when_it_is_mended(is_mended):
    diagnosis = play(Roller, 3000, mistake="state-not-reset:velocity")
    assert "state-not-reset" in warnings(diagnosis)
    for resets in diagnosis.evidence.resets.by_ending.values():
        for seen in resets[1:]:
            seen[:, 4:] = resets.agents[:, None]  # each agent has reached a speed that it keeps
        resets.restart[:, 4:] *= not is_mended
    assert ("state-not-reset" in warnings(diagnosis)) != is_mended


def test_what_a_trainer_copes_with_is_only_a_note():
    copes = Setup(Traits(scales_rewards=True), normalizes=True)
    found = play("reach", 3000, copes, mistake="observation-scale+reward-scale").findings()
    assert {each.code: each.level for each in found} == {"observation-scale": "note", "reward-scale": "note"}


def test_a_missing_speed_is_named_although_the_policy_makes_it_mostly_predictable():
    def act(steps, drawn):
        return drawn._replace(continuous=drawn.continuous + 0.1 * steps.observations[0][:, :2])

    assert list(warnings(play(Roller, 10_000, act=act, mistake="hidden-state:4,5"))) == ["hidden-state"]


def test_what_follows_from_episodes_that_all_end_at_once_is_only_noted():
    cause = Finding("state-not-reset", "warning", "", "", is_total=True)
    others = [Finding(code, "warning", "", "") for code in ("observation-scale", "updates-too-large")]
    assert [each.level for each in by_cause([cause, *others])] == ["warning", "note", "note"]


def test_an_agent_with_memory_has_no_hidden_state():
    assert not play(
        "reach", 3000, Setup(network=NetworkSettings(memory={})), mistake="hidden-state:2,3"
    ).findings()


@pytest.mark.slow
@pytest.mark.parametrize("mistake", ["dead-action:0", None])
def test_a_policy_with_lasting_noise_that_reacts_to_the_game_hides_no_dead_action(mistake):
    noise, weights = np.zeros((32, 2)), np.random.default_rng(0).standard_normal((7, 2))

    def act(steps, drawn):
        noise[:] = 0.8 * noise + 0.6 * drawn.continuous
        reaction = np.tanh(steps.observations[1] @ weights)
        return drawn._replace(continuous=np.tanh(0.7 * reaction + noise).astype(np.float32))

    found = warnings(play(Parking, 70_000, act=act, mistake=mistake))
    assert [each.problem[:19] for each in found.values()] == ["Continuous action 0"] * bool(mistake)


def test_actions_that_are_not_random_are_not_judged():
    def act(steps, drawn):
        return drawn._replace(continuous=0.5 * steps.observations[0][:, 6:])

    assert "dead-action" not in warnings(play("reach", 30_000, act=act, mistake="dead-action:1", agents=64))


def test_episodes_that_never_end_are_named():
    (finding,) = warnings(
        play(Odd, 5100, oddity="long episodes", mistake="endless-episodes", agents=1)
    ).values()
    assert finding.code == "endless-episodes" and "5,100 decisions" in finding.problem


@pytest.mark.slow
def test_a_thousand_agents_whose_ids_change_with_every_episode():
    ids = np.arange(1000)

    def rename(steps):
        ended, last_ids = steps.ids[steps.done], ids[steps.ids[steps.done]]
        ids[ended] = ids.max() + 1 + np.arange(len(ended))
        return steps._replace(ids=np.append(last_ids, ids))

    assert list(warnings(play("reach", 100_000, edit=rename, mistake="dead-action:1", agents=1000))) == [
        "dead-action"
    ]


def test_ragged_episodes_keep_their_own_rewards_and_endings_across_batches():
    game, rng, rewards, expected = make_game("crowd", seed=1), np.random.default_rng(0), {}, []
    entries, diagnosis = game.start(), Followed(game.contracts["Walker"].spec)
    for turn in range(200):
        answers = {
            key: Actions.random(steps.decisions().allowed, game.contracts[key.name].actions, rng)
            for key, steps in entries.items()
        }
        for key, sent in (each for each in entries.items() if each[0].name == "Walker"):
            pay = rng.choice([-1, 0, 1], sent.size, p=[0.2, 0.7, 0.1]).astype(np.float32)
            cut = sent.done & (rng.random(sent.size) < 0.5)
            diagnosis.add(sent._replace(rewards=pay, group_rewards=0 * pay, interrupted=cut), answers[key])
            for agent, reward, done, is_cut in zip(sent.ids, pay, sent.done, cut, strict=True):
                rewards.setdefault(agent, []).append(reward)
                if done and (earned := rewards.pop(agent)[1:]):
                    expected.append((len(earned), sum(earned), max(earned) > 0, is_cut))
        if turn % 7 == 3:
            diagnosis.digest()
        entries = game.step(answers)
    diagnosis.digest()
    recent = diagnosis.evidence.episodes.recent
    kept = zip(recent.lengths, recent.returns, recent.has_gained, recent.endings == TIME_LIMIT, strict=True)
    assert len(expected) > 500 and sorted(expected) == sorted(kept)


@pytest.mark.parametrize(
    ("game", "kinds"),
    [
        ("kart", {PENALTY}),
        ("cartpole", {PLAIN}),
        ("reach", {PENALTY, TIME_LIMIT}),
        (Parking, {PENALTY, TIME_LIMIT, REWARD}),
    ],
)
def test_a_last_reward_names_an_ending_only_if_it_stands_out(game, kinds):
    assert set(play(game, 6000).evidence.episodes.recent.endings.tolist()) == kinds


@pytest.mark.parametrize(
    ("name", "frames", "rays"),
    [
        ("rays-hybrid-package-2.0", [1, 1, 1], {0: 7, 1: 6}),
        ("rays-package-3.0", [1, 1], {0: 4}),
        ("masks-grid-package-3.0", [1, 5, 1], {0: 3}),
        ("buffer-sensor", [1, 4], {}),
        ("continuous-3dball", [1], {}),
        ("png-discrete-hwc", [1, 1], {}),
        ("masks-package-1.0", [1], {}),
    ],
)
def test_stacks_and_rays_are_recognised_in_real_recordings(name, frames, rays):
    demo = read_demo(real(f"demos/{name}.demo"))
    answered = np.minimum(np.flatnonzero(~demo.records.done) + 1, demo.records.size - 1)
    diagnosis = Followed(demo.spec)
    diagnosis.add(demo.records, demo.actions.take(answered))
    diagnosis.digest(is_over=True)
    features = diagnosis.evidence.features
    assert (features.frames, features.ray_sizes) == (frames, rays)
    # In that game, some entries really are so near the agent that ML-Agents overlooks them.
    assert [each.problem[:17] for each in diagnosis.findings()] == ["6% of the entries"] * (
        name == "buffer-sensor"
    )


@pytest.mark.parametrize(
    ("game", "mistake", "words"),
    [
        ("reach", "dead-actoin", "dead-action"),
        ("reach", "dead-action:2", "actions from 0 to 1"),
        ("reach", "blind-sensor", "rays or a camera"),
        ("push", "hidden-state", "a game that has vector values"),
        ("reach", "ending-pays:lots", "a number"),
        ("reach", "state-not-reset:nothing", "the name of an array"),
        ("duel", "dead-action", "BatchedGame"),
    ],
)
def test_a_mistake_that_does_not_fit_its_game_is_refused(game, mistake, words):
    with pytest.raises(SparringError, match=words):
        make_game(game, {"mistake": mistake})
