"""What each agent of a recurrent policy remembers."""

from __future__ import annotations

import numpy as np

from sparring_bridge.arrays import Floats
from sparring_bridge.core.steps import Agents, Steps, is_among


class Memories:
    """By agent id. An episode begins with zeros."""

    def __init__(self, *shape: int) -> None:
        self.blank = np.zeros(shape, np.float32)
        self._by_agent: dict[int, Floats] = {}

    def recall(self, steps: Steps) -> Floats:
        """Return [D, *shape] for the entries that ask for a decision."""
        found = []
        for agent, done in zip(steps.ids.tolist(), steps.done.tolist(), strict=True):
            memory = self._by_agent.pop(agent, self.blank)
            if not done:
                found.append(memory)
        return np.array(found, np.float32).reshape(len(found), *self.blank.shape)

    def keep(self, steps: Steps, memories: Floats) -> None:
        """Take what became of the result of `recall`. An agent's episode can end just after it asked."""
        rows = iter(memories)
        for agent, done in zip(steps.ids.tolist(), steps.done.tolist(), strict=True):
            if done:
                self._by_agent.pop(agent, None)
            else:
                self._by_agent[agent] = next(rows)

    def forget(self, agents: Agents) -> None:
        """Clear the memories of some agents."""
        self._by_agent = {agent: m for agent, m in self._by_agent.items() if not is_among(agent, agents)}
