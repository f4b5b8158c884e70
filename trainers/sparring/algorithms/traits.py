"""What the rest of a run may know of a learner. Only the learner itself reads its hyperparameters."""

from __future__ import annotations

from typing import NamedTuple

_OFF_POLICY_STEPS_AHEAD = 2048


class Traits(NamedTuple):
    """A learner's sizes and abilities, which follow from its settings."""

    uses_torch: bool = True
    rollout_size: int | None = None
    """The steps that an on-policy learner gathers for each update. None for any other learner."""
    buffer_bytes: int = 0
    """The memory that its steps will take, at most."""
    saves_replay_buffer: bool = False
    first_update_steps: int = 0
    """The steps that a new run plays before its first update, or 0 if that is not known."""
    first_update_setting: str | None = None
    """The hyperparameter to lower for an earlier first update, if there is one."""
    learning_rate: float | None = None
    """Of its gradient steps. None if it takes none, or chooses the rate itself."""
    learning_rate_decays: bool = False
    """Whether that rate falls to 0 by `max_steps`."""
    batch_size: int | None = None
    is_extensible: bool = False
    """Whether it takes learned reward signals, cloning and self-play."""
    uses_rewards: bool = True
    """Whether it learns from the game's rewards at all."""
    scales_rewards: bool = False
    """Whether the size of the rewards makes no difference to it."""
    searches: bool = False
    """Whether anything but the game's reward leads it: novelty, a demonstration or a teacher."""
    teacher: str | None = None
    """The player that it copies: a model, or a mock's heuristic."""
    finds_opponents: bool = False
    """Whether it plays in a league if teams compete. It must be able to learn from any policy's steps."""

    @property
    def max_steps_ahead(self) -> int:
        """How many steps may be played with weights that an update is about to replace."""
        return self.rollout_size or _OFF_POLICY_STEPS_AHEAD
