"""What the checks must know of the trainer, to tell a mistake from something that it copes with."""

from __future__ import annotations

from dataclasses import dataclass, field

from sparring.algorithms.traits import Traits
from sparring.settings import BehaviorSettings
from sparring.settings.behavior import NetworkSettings


@dataclass(frozen=True)
class Setup:
    """The defaults stand for a trainer that copes with nothing, as `sparring check` must assume."""

    traits: Traits = field(default_factory=lambda: Traits(is_extensible=True))
    network: NetworkSettings = field(default_factory=NetworkSettings)
    normalizes: bool = False
    """Whether the size of vector observations makes no difference."""
    reward_strength: float = 1
    imitates: bool = False
    """Whether it has a demonstration."""
    has_self_play: bool = False
    has_parameters: bool = False
    """Whether the config sets environment parameters, which an agent may observe."""
    is_brief: bool = False
    """Whether this is `check`, which knows no trainer type and cannot wait for more play."""

    @classmethod
    def of(cls, settings: BehaviorSettings, traits: Traits, *, has_parameters: bool = False) -> Setup:
        """Return the setup of a behavior in training."""
        signals, network = settings.reward_signals, settings.network_settings
        return cls(
            traits,
            network,
            normalizes=network.normalize or settings.trainer_type == "q_table",
            reward_strength=abs(signals["extrinsic"].strength) if "extrinsic" in signals else 0,
            imitates=bool(settings.behavioral_cloning or "gail" in signals),
            has_self_play=settings.self_play is not None,
            has_parameters=has_parameters,
        )

    @property
    def unless_auto(self) -> str:
        """The end of a fix for something that only `auto` copes with."""
        if self.is_brief:
            return "With no config there is nothing to do: the default trainer type, auto, copes with this."
        return "Or train with trainer_type: auto, which copes with this."
