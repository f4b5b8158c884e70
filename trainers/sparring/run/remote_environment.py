"""A game whose agents are answered elsewhere."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING

from sparring_bridge import Actions, BehaviorKey, Environment

if TYPE_CHECKING:
    from sparring.policies.base import Decider, Decision
    from sparring.run.trainer import BehaviorTrainer


class RemoteEnvironment(Environment):
    """Its ticks have been answered already, by copies of the deciders that it was last told of.

    The loop goes through them as through any others, so all that is counted and saved works the same.
    """

    is_late = False
    """Whether the last tick was played before the latest `set_parameter`."""

    @abstractmethod
    def appoint(self, key: BehaviorKey, decider: Decider, behavior: BehaviorTrainer) -> None:
        """Say who answers a key from now on."""

    @abstractmethod
    def decisions(self) -> dict[BehaviorKey, Decision]:
        """Return the last tick's. There are none if it only asked who answers a key: it will come again."""

    def send(self, actions: Mapping[BehaviorKey, Actions]) -> None:
        """The game has had them."""
