"""One NaN, infinite or wild value reaches nothing that learns, and sound games are left as they are."""

from pathlib import Path

import numpy as np
import pytest

from sparring.checkpoints.format import read_checkpoint
from sparring.report.history import read_history
from sparring.rollout.episodes import EpisodeTracker, split_repeated_agents
from sparring.rollout.guard import GuardedEnvironment
from sparring.run.summary import BAD_FRAMES
from sparring_bridge import (
    Actions,
    ActionSpec,
    BehaviorKey,
    BehaviorSpec,
    Environment,
    SensorKind,
    SensorSpec,
    Steps,
    Tick,
)
from sparring_bridge.errors import NonFiniteError
from sparring_bridge.formats.demos import read_demo
from sparring_bridge.side_channel.built_in import Stat
from tests.support.commands import FAULTY, quick, sets, sparring

GLITCHY = "--mock=tests.support.games:Glitchy"
KEY = BehaviorKey("B")
SENSORS = (
    SensorSpec("Vector", (4,)),
    SensorSpec("Camera", (1, 40, 40), SensorKind.IMAGE),
    SensorSpec("Entities", (3, 2), SensorKind.ENTITIES),
)
COLUMNS = range(5)  # the sensors, the reward and the group reward


class Script(Environment):
    """Agents in step, paid 1 a step. `change(time, columns, steps)` edits a message, and may return stats."""

    specs = {"B": BehaviorSpec(SENSORS, ActionSpec(1, (3,)))}  # noqa: RUF012
    reset = set_parameter = close = lambda *_: None

    def __init__(self, change, agents, length):
        self.change, self.agents, self.length, self.time, self.sent = change, agents, length, -1, []

    def receive(self, timeout):
        self.time += 1
        ends = self.time > 0 and self.time % self.length == 0
        ids = np.tile(np.arange(self.agents), 1 + ends)
        steps = Steps.asking(ids, [np.full((len(ids), *each.shape), 0.5) for each in SENSORS], 3)
        steps.done[: self.agents], steps.rewards[: self.agents], steps.allowed[:, 0] = ends, 1, False
        stats = self.change(self.time, (*steps.observations, steps.rewards, steps.group_rewards), steps)
        return Tick({KEY: steps}, stats or [])

    def send(self, actions):
        self.sent.append(actions[KEY])


class Played:
    """What a consumer behind the guard sees."""

    def __init__(self, change, messages=35, agents=3, length=10):
        self.game = Script(change, agents, length)
        guard, tracker = GuardedEnvironment(self.game), EpisodeTracker()
        self.returns, self.stats, self.bad, self.largest = [], [], 0, []
        for _ in range(messages):
            tick = guard.receive(0)
            self.bad += sum(tick.bad_frames.values()) + tick.bad_stats
            self.stats += [stat.value for stat in tick.stats]
            for gone in tick.abandoned_by("B"):
                tracker.abandon(gone)
            actions = {}
            for key, steps in tick.steps.items():
                columns = *steps.observations, steps.rewards, steps.group_rewards
                self.largest.append(np.max([np.abs(each).max() for each in columns]))
                for part, _ in split_repeated_agents(steps):
                    if ended := tracker.enter(part)[1]:
                        self.returns += ended.returns.tolist()
                count = steps.decision_count
                actions[key] = Actions(np.ones((count, 1), np.float32), np.full((count, 1), 2))
            guard.send(actions)


def glitch(column, value, times, rows=1):
    def change(time, columns, steps):
        if time in times:
            columns[column][rows] = value

    return change


@pytest.mark.parametrize("value", [1e4, -1e6, 1e9, 3.4e38, np.nan, -np.inf])
@pytest.mark.parametrize("column", COLUMNS)
def test_one_bad_frame_costs_its_agent_that_episode_and_nothing_else(caplog, column, value):
    for time in 0, 1, 14, 20:  # the last is a terminal frame
        caplog.clear()
        played = Played(glitch(column, value, [time]))
        assert played.returns == [10] * 8 and played.bad == 1 and np.max(played.largest) == 1
        assert len(caplog.records) == 1 and "agent 1 sent" in caplog.text
        sent = played.game.sent[time]
        assert sent.continuous[:, 0].tolist() == [1, time == 20, 1]
        assert sent.discrete[:, 0].tolist() == [2, 2 if time == 20 else 1, 2]


def test_the_warning_names_the_sensor_and_the_slots(caplog):
    Played(glitch(0, 1e6, [5], (2, [1, 3])))
    assert "agent 2 sent 1e+06 at [1], [3] of sensor 0, 'Vector'" in caplog.text


@pytest.mark.parametrize("agents", [1, 3])
@pytest.mark.parametrize("value", [1e4, 1e9, np.nan])
@pytest.mark.parametrize("time", [0, 5])
def test_all_agents_in_one_frame_even_the_first(caplog, agents, value, time):
    played = Played(glitch(0, value, [time, 25], slice(None)), agents=agents)
    assert played.returns == [10] * agents and played.bad == 2 * agents and len(caplog.records) == 1


def test_a_wild_first_frame_may_last_as_in_a_stacked_sensor():
    played = Played(glitch(0, 1e6, [0, 1, 2, 25], 0), agents=1)
    assert played.returns == [10] and played.bad == 2


@pytest.mark.parametrize("value", [1e6, np.nan])
def test_bodies_that_fly_off_for_the_rest_of_a_long_episode_are_one_glitch(value):
    played = Played(glitch(0, value, range(105, 200), slice(None)), 301, length=100)
    assert played.returns == [100] * 6 and np.max(played.largest) == 1


def test_an_explosion_cannot_raise_its_own_limit():
    def change(time, columns, steps):
        if 105 <= time < 150:
            columns[0][1] = 2.0 ** (time - 105)

    played = Played(change, 201, length=100)
    assert played.returns == [100] * 5 and np.max(played.largest) < 2e4


@pytest.mark.parametrize(
    ("column", "size"),
    [
        (0, lambda time: 8000 * (time > 150)),  # long constant
        (0, lambda time: 3e6 * np.cos(time)),  # large from the start
        (0, lambda time: 30.0 ** (time // 50)),  # grows with each lesson
        (0, lambda time: 100 * time),
        (1, lambda time: 255),
        (3, lambda time: 100 if time == 160 else 0.001),
        (3, lambda time: 1000 * (time == 160)),
    ],
)
def test_a_sound_game_is_untouched(caplog, column, size):
    played = Played(lambda time, columns, steps: columns[column].fill(size(time)), 201)
    assert len(played.returns) == 60 and played.bad == 0 and not caplog.records


def test_a_wild_value_is_seen_beside_slots_that_are_always_large():
    def change(time, columns, steps):
        columns[0][:, 0], columns[0][1, 1] = 5e4, 1e4 * (time == 95)

    assert Played(change, 101).bad == 1


def test_a_huge_reward_is_believed_on_its_third_occasion_however_rare(caplog):
    played = Played(glitch(3, 1e6, [30, 1500, 2900, 2950], 0), 2951)
    assert [each for each in played.returns if each != 10] == [1e6 + 9] * 2 and "recur" in caplog.text


def test_rare_wild_observations_and_those_of_unlike_sizes_stay_wild():
    assert Played(glitch(0, 1e6, [35, 1505, 2905]), 2911).bad == 3
    sizes = {35: 1e4, 65: 1e9, 95: 1e6}
    assert Played(lambda time, columns, steps: columns[0].fill(sizes.get(time, 0)), 101).bad == 9


@pytest.mark.parametrize(("length", "messages"), [(1, 100), (30, 200), (10**9, 2100)])
def test_observations_that_stay_huge_are_believed(length, messages):
    played = Played(glitch(0, 1e6, range(35, 10**9), slice(None)), messages, length=length)
    assert played.largest[-10:] == [1e6] * 10


@pytest.mark.parametrize(
    ("times", "length"), [(range(5, 10**9), 10), (range(5, 10**9), 10**9), (range(5, 10**9, 30), 10)]
)
def test_nan_that_keeps_coming_is_an_error(times, length):
    with pytest.raises(NonFiniteError, match=r"agent 1 sent nan at .* keep coming"):
        Played(glitch(0, np.nan, times), 1010, length=length)


@pytest.mark.parametrize(
    ("values", "kept"),
    [
        ([1, 1e6, np.nan, 2], [1, 2]),
        ([1e9, 1, 2], [1, 2]),
        ([5e6, 6e6, 1e12, 7e6], [5e6, 6e6, 7e6]),
    ],
)
def test_bad_stats_are_left_out(caplog, values, kept):
    played = Played(lambda time, *_: [Stat("Score", values[time])], len(values))
    assert played.stats == kept and played.bad == len(values) - len(kept) and len(caplog.records) == 1


def test_a_wild_frame_reaches_no_normalizer_and_is_counted():
    outcome = sparring("learn", GLITCHY, "--seed=1", "--json", *quick())
    arrays = read_checkpoint(Path(outcome.json["behaviors"]["Reach"]["checkpoint"])).arrays
    assert (arrays["policy.normalizer.squares"] / arrays["policy.normalizer.count"]).max() < 4
    assert outcome.err.count("agent 11 sent 1e+06 at [0], [1]") == 1
    assert list(read_history(Path("results/ppo/Reach"))[BAD_FRAMES].values) == [1]


def test_a_game_that_keeps_sending_nan_stops_the_run_with_a_save():
    refusal = sparring("learn", f"--mock={FAULTY}", "--option=fault=nan", *quick(max_steps=1e6)).refusal
    assert "agent 7 sent nan at [3]" in refusal and "keep coming" in refusal
    assert read_checkpoint(Path("results/ppo/Reach/checkpoint.safetensors")).header.updates > 0


@pytest.mark.parametrize("seed", [0, 1])  # with 1, other episodes begin and end before the spoiled one does
def test_a_recording_has_no_bad_frame(seed):
    flags = "--option=column=rewards", "--option=at=5", "--episodes=12", "-o", "d.demo", "--json"
    result = sparring("record", "random", GLITCHY, *flags, f"--seed={seed}").json
    assert (result["episodes"], result["bad_frames"]) == (12, 1) and result["mean_return"] < 10
    assert read_demo(Path("d.demo")).records.rewards.max() <= 0.1


@pytest.mark.slow
@pytest.mark.parametrize("glitch", [("observations", "nan"), ("group_rewards", "1e9")])
@pytest.mark.parametrize(
    ("game", "settings"),
    [
        ("crowd", quick(trainer_type="poca", max_steps=700, memory="{memory_size: 8, sequence_length: 4}")),
        ("duel", quick(**{"self_play.team_change": 700})),
        ("reach", sets(trainer_type="sac", max_steps=1500, hidden_units=16, steps_per_update=50)),
        ("cartpole", sets(trainer_type="genetic", max_steps=4000, population_size=12, normalize="true")),
        ("cliff", sets(trainer_type="q_table", max_steps=3000)),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_no_trainer_keeps_a_trace_of_a_bad_frame(game, settings, glitch):
    options = f"--option=game={game}", f"--option=column={glitch[0]}", f"--option=value={glitch[1]}"
    outcome = sparring("learn", GLITCHY, *options, "--option=at=9", "--seed=1", "--json", *settings)
    assert "That episode is left out" in outcome.err
    for behavior in outcome.json["behaviors"].values():
        arrays = read_checkpoint(Path(behavior["checkpoint"])).arrays
        assert all(np.abs(each).max(initial=0) < 1e5 for each in arrays.values() if each.dtype.kind == "f")
        assert abs(behavior["best_return"] or 0) < 1000
