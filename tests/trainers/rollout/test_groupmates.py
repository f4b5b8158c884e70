import numpy as np

from sparring.rollout.groupmates import GroupmateTracker
from sparring_bridge import ActionSpec
from tests.support.wire import make_steps


def test_groupmates_are_followed_as_they_ask_apart_die_and_join():
    tracker = GroupmateTracker(ActionSpec(1))

    def add(ids, groups=1, **columns):
        """Each agent's observation is stored at the row of its id, and it acts a tenth of that."""
        steps = make_steps(ids, ids, **columns)
        steps.group_ids[:] = groups
        found = tracker.add(steps, steps.ids, steps.decisions().observations[0] / 10)
        assert np.isin(
            np.round(found.actions[..., 0] * 10 - found.rows, 3), [0, *-steps.ids[steps.done]]
        ).all()
        others = [
            sorted(rows[present].tolist()) for rows, present in zip(found.rows, found.present, strict=True)
        ]
        return others, np.column_stack([found.rewards, found.any_alive]).tolist()

    assert add([1, 2, 3, 4, 5], [1, 1, 2, 0, 0])[0] == [[2], [1], [], [], []]
    assert add([1], rewards=0.5) == ([[2]], [[0, 1]])
    assert add([6])[0] == [[1, 2]]
    # 1 dies, and the others are owed its rewards: 2 both of them, and 6 the one since it joined.
    assert add([1, 2, 6], rewards=[2, 0, 0], done=[1, 0, 0]) == (
        [[2, 6], [6], [2]],
        [[0, 1], [2.5, 1], [2, 1]],
    )
    # The group ends. That 1 and 2 begin again in the same message does not keep it going.
    others, news = add([2, 6, 1, 2], done=[1, 1, 0, 0])
    assert others == [[6], [2], [2], [1]] and news[:2] == [[0, 0], [0, 0]]
