from unittest import mock

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sparring.rollout import observations
from sparring.rollout.trajectories import Trajectories, TrajectoryBuffer
from sparring_bridge import ActionSpec, BehaviorSpec, SensorSpec
from sparring_mock import make_game
from tests.support.wire import make_steps

SPEC = BehaviorSpec((SensorSpec("x", (1,)),), ActionSpec(1))


def add(buffer, steps):
    """Record, with each action the negative of its observation."""
    return buffer.add(steps, None, {"action": -steps.decisions().observations[0]})


def as_lists(experiences):
    found = []
    for each in experiences:
        assert each.outputs["action"].tolist() == (-each.observations.features()).tolist()
        edges = np.cumsum(each.lengths)[:-1]
        columns = np.split(each.observations.features()[:, 0], edges), np.split(each.rewards, edges)
        for seen, paid, final, terminated in zip(
            *columns, each.final_observations.features(), each.terminated, strict=True
        ):
            found.append((seen.tolist(), paid.tolist(), final.item(), bool(terminated)))
    return sorted(found)


def test_a_reward_belongs_to_the_action_before_it_and_the_horizon_cuts_without_ending():
    buffer, closed, episodes = TrajectoryBuffer(SPEC, horizon=2), [], []
    for time, reward in enumerate([9, 1, 2, 3]):
        trajectories, ended = add(buffer, make_steps([7], [time], reward, done=time == 3))
        closed += trajectories
        episodes += ended
    assert as_lists([Trajectories.concatenate(closed)]) == [([0, 1], [1, 2], 2, False), ([2], [3], 3, True)]
    assert [(each.returns.tolist(), each.lengths.tolist()) for each in episodes] == [([6], [3])]


ENTRY = st.tuples(
    st.sampled_from([0, 1, 2, 2**32, 2**32 + 1]), st.sampled_from(["ask"] * 5 + ["end", "limit"])
)


@mock.patch.object(observations, "_PAGE_BYTES", 12)  # three to a page, so that pages come and go
@given(
    st.lists(st.lists(ENTRY, min_size=1, max_size=8) | st.sampled_from([0, 1]), max_size=40),
    st.integers(1, 12),
)
def test_any_order_of_entries_gives_the_trajectories_that_a_list_per_agent_would(script, horizon):
    buffer, found, found_returns = TrajectoryBuffer(SPEC, horizon), [], []
    open_lists, totals, expected, expected_returns, clock = {}, {}, [], [], 0
    for message in script:
        if isinstance(message, int):
            buffer.abandon(message)
            open_lists = {agent: each for agent, each in open_lists.items() if agent >> 32 != message}
            continue
        ids, kinds = zip(*message, strict=True)
        times = np.arange(clock, clock := clock + len(ids))
        steps = make_steps(
            ids, times, times + 0.5, [k != "ask" for k in kinds], [k == "limit" for k in kinds]
        )
        trajectories, ended = add(buffer, steps)
        found += trajectories
        found_returns += [total for each in ended for total in each.returns]
        for agent, kind, time in zip(ids, kinds, times.tolist(), strict=True):
            seen, paid = open_lists.pop(agent, ([], []))
            totals[agent] = totals[agent] + time + 0.5 if seen else 0
            if seen:
                paid.append(time + 0.5)
                expected_returns += [totals[agent]] * (kind != "ask")
                if kind != "ask" or len(seen) == horizon:
                    expected.append((seen, paid, time, kind == "end"))
                    seen, paid = [], []
            if kind == "ask":
                open_lists[agent] = [*seen, time], paid
    assert as_lists(found) == sorted(expected)
    assert sorted(found_returns) == sorted(expected_returns)


def test_slots_are_reused_while_agents_come_and_go():
    game, ids = make_game("crowd"), set()
    buffer, entries = TrajectoryBuffer(game.contracts["Walker"].spec, 64), game.start()
    for _ in range(500):
        for steps in (steps for key, steps in entries.items() if key.name == "Walker"):
            add(buffer, steps)
            ids.update(steps.ids.tolist())
        entries = game.step({})
    assert len(ids) > 500 and buffer.tracker.capacity <= 36
