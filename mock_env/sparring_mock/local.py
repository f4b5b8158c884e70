"""A mock game in this process, behind the same interface as Unity."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from sparring_bridge import Actions, BehaviorKey, Environment, Tick
from sparring_bridge.core.environment import require_answers
from sparring_bridge.side_channel import SideChannel, SideChannels
from sparring_bridge.side_channel.built_in import ParametersChannel, StatsChannel
from sparring_bridge.side_channel.samplers import Sampler
from sparring_mock.game import Entries, Game


class GameEnvironment(Environment):
    """Steps the game inside `receive`. Side channels travel as the same bytes as on the wire."""

    def __init__(self, game: Game, side_channels: Sequence[SideChannel] = ()) -> None:
        self.specs = {}
        self.game = game
        self._parameters, self._stats = ParametersChannel(), StatsChannel()
        self._trainer_end = SideChannels(side_channels, [self._parameters, self._stats])
        self._game_end = SideChannels(game.side_channels)
        self._next_step: Callable[[], Entries] | None = game.start
        self._waiting: dict[BehaviorKey, int] = {}
        self._reset_wanted = self._abandoned = False

    def receive(self, timeout: float) -> Tick:
        """Run the game up to its next entries. There is never anything to wait for."""
        if self._next_step is None:
            return Tick()
        self._game_end.deliver(self._trainer_end.pack())
        entries, self._next_step = self._next_step(), None
        self._trainer_end.deliver(self._game_end.pack())
        for key in entries:
            if key.name not in self.specs:
                self.specs[key.name] = self.game.contracts[key.name].spec
        self._waiting = {key: steps.decision_count for key, steps in entries.items()}
        abandoned, self._abandoned = self._abandoned, False
        return Tick(entries, self._stats.take(), (0,) if abandoned else ())

    def send(self, actions: Mapping[BehaviorKey, Actions]) -> None:
        """Keep the actions for the next `receive`."""
        if self._next_step is not None:
            return
        if self._reset_wanted:
            self._next_step, self._reset_wanted, self._abandoned = self.game.reset, False, True
        else:
            require_answers(self._waiting, actions, self.specs)
            self._next_step = lambda: self.game.step(actions)

    def reset(self) -> None:
        """Reset the game in place of the next actions."""
        self._reset_wanted = True

    def set_parameter(self, name: str, sampler: Sampler) -> None:
        """Set the parameter before the game next runs."""
        self._parameters.set(name, sampler)

    def close(self) -> None:
        """A game holds nothing that needs freeing."""
