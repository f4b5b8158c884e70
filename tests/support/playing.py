"""Playing a batched game directly."""

import numpy as np

from sparring_bridge import Actions


def choices(values):
    values = np.asarray(values, np.int64)
    return Actions(np.zeros((len(values), 0), np.float32), values[:, None])


def first_returns(game, rule=None):
    """Each agent's first episode, under a rule from inputs [N, size] to choices, or the game's heuristic."""
    heuristic, rng = game.heuristic(game.contract.spec), np.random.default_rng(0)
    ((key, steps),) = game.start().items()
    returns, alive = np.zeros(game.agents), np.ones(game.agents, np.bool_)
    while alive.any():
        asking = steps.decisions()
        answer = (
            choices(rule(asking.observations[0]))
            if rule
            else heuristic(asking.observations, asking.allowed, rng)
        )
        steps = game.step({key: answer})[key]
        np.add.at(returns, steps.ids, steps.rewards * alive[steps.ids])
        alive[steps.ids[steps.done]] = False
    return returns


def compare_with_plain(game, make_plain, decisions, whims):
    """Step a plain game beside each agent, under the heuristic with a share of random actions.

    Return how each episode ended: its last reward, and whether a time limit cut it.
    """
    heuristic, rng, ends = game.heuristic(game.contract.spec), np.random.default_rng(1), []
    ((key, steps),) = game.start().items()
    plains = [make_plain(agent) for agent in range(game.agents)]
    expected = [plain.reset() for plain in plains]
    results = []

    def step_plains(actions, *_):  # before the batched game draws for new episodes
        results[:] = [
            plain.step(action) for plain, action in zip(plains, actions.discrete[:, 0].tolist(), strict=True)
        ]

    game.on_advance = step_plains
    for _ in range(decisions):
        asking = steps.decisions()
        np.testing.assert_allclose(asking.observations[0], expected, atol=1e-5)
        sensible = heuristic(asking.observations, asking.allowed, rng).discrete[:, 0]
        random = rng.integers(game.contract.actions.choices, size=game.agents)
        steps = game.step({key: choices(np.where(rng.random(game.agents) < whims, random, sensible))})[key]
        expected, rewards, ended = map(list, zip(*results, strict=True))
        assert steps.ids[steps.done].tolist() == np.flatnonzero(ended).tolist()
        assert np.abs(np.bincount(steps.ids, steps.rewards) - rewards).max() < 1e-6
        for row, agent in enumerate(steps.ids[steps.done]):
            np.testing.assert_allclose(steps.observations[0][row], expected[agent], atol=1e-5)
            ends.append((float(steps.rewards[row]), bool(steps.interrupted[row])))
            expected[agent] = plains[agent].reset()
    return ends
