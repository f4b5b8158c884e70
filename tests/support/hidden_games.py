"""Sound games whose rewards hang on what the agent cannot see: an opponent's move, or an earlier card."""

import numpy as np

from sparring_bridge import ActionSpec, BehaviorKey, Steps
from sparring_mock import BatchedGame, Contract, GameOptions, Sensor
from sparring_mock.game import Game

LINES = np.array([[0, 1, 2], [3, 4, 5], [6, 7, 8], [0, 3, 6], [1, 4, 7], [2, 5, 8], [0, 4, 8], [2, 4, 6]])


class Noughts(Game):
    """Noughts and crosses. The two teams take turns, and team 0 begins. A win pays 1, and a loss costs 1."""

    class Options(GameOptions):
        agents: int = 16  # in each team
        draw: float = 0
        two_behaviors: bool = False  # Crosses and Noughts, in place of one behavior in both teams

    def __init__(self, options, seed):
        super().__init__(options, seed)
        names = ("Crosses", "Noughts") if options.two_behaviors else ("Noughts", "Noughts")
        self.keys = [BehaviorKey(name, team) for team, name in enumerate(names)]
        sensors = (Sensor("VectorSensor_size9", (9,)),)
        self.contracts = {name: Contract(name, sensors, ActionSpec(0, (9,))) for name in names}
        self.boards = np.zeros((options.agents, 9))  # 1 for team 0, and -1 for team 1

    def restart_episodes(self):
        self.boards[:] = 0

    def start(self):
        return self.step({})

    def turn_of(self, team):
        return np.flatnonzero(self.boards.sum(axis=1) == team)

    def seen_by(self, team, rows):
        steps = Steps.asking(2 * rows + team, [self.boards[rows] * (1 - 2 * team)], 9)
        return steps._replace(allowed=self.boards[rows] == 0)

    def step(self, actions):
        turns = [self.turn_of(team) for team in (0, 1)]
        for team, key in enumerate(self.keys):
            if key in actions:
                self.boards[turns[team], actions[key].discrete[:, 0]] = 1 - 2 * team
        sums = self.boards[:, LINES].sum(axis=2)
        results = 1.0 * (sums == 3).any(axis=1) - (sums == -3).any(axis=1)
        over = np.flatnonzero((results != 0) | self.boards.all(axis=1))
        ends = [self.seen_by(team, over) for team in (0, 1)]
        for team, end in enumerate(ends):
            end.done[:] = True
            end.rewards[:] = np.where(results[over] == 0, self.options.draw, results[over] * (1 - 2 * team))
        self.boards[over] = 0
        entries = [Steps.join([ends[team], self.seen_by(team, self.turn_of(team))]) for team in (0, 1)]
        return {key: steps for key, steps in zip(self.keys, entries, strict=True) if steps.size}


class Cards(BatchedGame):
    """Name the suit that was shown `back` cards ago. A right answer earns as much as a wrong one costs."""

    class Options(GameOptions):
        agents: int = 32
        back: int = 3

    def __init__(self, options, seed):
        contract = Contract("Cards", (Sensor("VectorSensor_size4", (4,)),), ActionSpec(0, (4,)))
        super().__init__(options, seed, contract, options.agents)
        self.decks, self.turns = np.zeros((self.agents, 52), np.int64), np.zeros(self.agents, np.int64)

    def begin(self, agents):
        self.decks[agents] = self.rng.permuted(np.tile(np.arange(4), (len(agents), 13)), axis=1)
        self.turns[agents] = 0

    def advance(self, actions):
        is_right = (
            actions.discrete[:, 0] == self.decks[np.arange(self.agents), self.turns - self.options.back]
        )
        rewards = (2 * is_right - 1) * (self.turns >= self.options.back) / (51 - self.options.back)
        self.turns += 1
        return rewards, self.turns == 51

    def observe(self, agents):
        return [np.eye(4)[self.decks[agents, self.turns[agents]]]]


def lost_lines(policy, player):
    """Walk the whole tree of noughts and crosses. Return in how many ways a policy's best moves can lose."""
    boards, lost = np.zeros((1, 9), np.float32), 0
    for move in range(9):
        mark = 1 - 2 * (move % 2)
        if move % 2 == player:
            rows, cells = np.arange(len(boards)), policy.answer([mark * boards], boards == 0).discrete[:, 0]
        else:
            rows, cells = np.nonzero(boards == 0)
        boards = boards[rows]
        boards[np.arange(len(boards)), cells] = mark
        is_over = (abs(boards[:, LINES].sum(axis=2)) == 3).any(axis=1)
        lost += int(is_over.sum()) * (move % 2 != player)
        if not len(boards := boards[~is_over]):
            break
    return lost
