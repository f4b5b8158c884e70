"""What the checks must know of the trainer, to tell a mistake from something that it copes with."""

from __future__ import annotations

from dataclasses import dataclass

from sparring.settings import BehaviorSettings

_ANY_REWARD_SIZE = ("auto", "genetic", "q_table", "taught")
_SEARCHING = ("auto", "taught")


@dataclass(frozen=True)
class Setup:
    """The defaults stand for a trainer that copes with nothing, as `sparring check` must assume."""

    normalizes: bool = False
    """Whether the size of vector observations makes no difference."""
    scales_rewards: bool = False
    reward_strength: float = 1
    searches: bool = False
    """Whether anything but the game's reward leads the agent: novelty, a demonstration or a teacher."""
    remembers: bool = False
    has_parameters: bool = False
    """Whether the config sets environment parameters, which an agent may observe."""
    is_brief: bool = False
    """Whether little play is all there will be, so that the checks cannot wait for more."""

    @classmethod
    def of(cls, settings: BehaviorSettings, *, has_parameters: bool = False) -> Setup:
        """Return the setup of a behavior in training."""
        kind, signals = settings.trainer_type, settings.reward_signals
        return cls(
            normalizes=settings.network_settings.normalize or kind == "q_table",
            scales_rewards=kind in _ANY_REWARD_SIZE,
            reward_strength=abs(signals["extrinsic"].strength) if "extrinsic" in signals else 0,
            searches=kind in _SEARCHING
            or bool(signals.keys() - {"extrinsic"} or settings.behavioral_cloning),
            remembers=settings.network_settings.memory is not None,
            has_parameters=has_parameters,
        )
