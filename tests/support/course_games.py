"""A mock under the Behavior Name of one of the Deep RL course's games."""

import dataclasses

from sparring_bridge import BehaviorKey
from sparring_mock.games.abilities.duel import Duel


class Renamed(Duel):
    class Options(Duel.Options):
        name: str

    def __init__(self, options, seed):
        super().__init__(options, seed)
        self._keys = [BehaviorKey(options.name, key.team) for key in self._keys]
        self.contracts = {options.name: dataclasses.replace(self.contracts["Duel"], behavior=options.name)}
