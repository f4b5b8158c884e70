"""How often a changed game is noticed, and how often an unchanged one is taken for changed.

    python benchmarks/game_changes.py [--seeds 1 2 3] [--games kart reach] [--field PATH/games.py]

A cheap policy plays a game, and after a break the same game or an edited one. It needs no torch.
"""

from __future__ import annotations

import argparse
import copy
import dataclasses
import statistics
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from sparring.game_changes.watch import ChangeWatch
from sparring.metrics.recent_return import RecentReturn
from sparring.rollout.episodes import EpisodeTracker, split_repeated_agents
from sparring_bridge import Actions, Steps
from sparring_bridge.core.steps import choose
from sparring_mock import BatchedGame
from sparring_mock.game import Game
from sparring_mock.registry import make_game

GAMES = {
    "reach": {},
    "cartpole": {},
    "kart": {},
    "match": {},
    "recall": {},
    "cliff": {},
    "crowd": {},
    "duel": {"opponent": "rival"},
    "snake": {"agents": 16},
    "push": {},
    "xor": {},
    "endure": {},
    "lock": {},
    "spot": {},
    "pick": {},
    "obey": {},
    "relay": {},
    "gravity-run": {"agents": 16},
    "hummingbird": {"islands": 8},
    "arousal": {"agents": 16},
}
FIELD_GAMES = "Flip", "Park", "Throw", "Board", "CopyMe", "Near", "Rps", "Boss"
POLICIES = "random", "drifting", "learning", "improving"
NOISES = "none", "none", "normal", "heavy-tailed", "by episode"
OLD_STEPS, NEW_STEPS = (1000, 6000, 20_000), 12_000


class Player:
    """A linear policy that is random, drifts, learns by REINFORCE, or gives way to the game's heuristic."""

    def __init__(self, kind: str, game: Game, name: str, rng: np.random.Generator) -> None:
        self.kind, self.spec, self.rng, self.steps = kind, game.contracts[name].spec, rng, 0
        self.heuristic = game.heuristic(self.spec) if kind == "improving" else None
        inputs = 1 + min(sum(sensor.size for sensor in self.spec.sensors), 200)
        self.weights = np.zeros((inputs, self.spec.actions.continuous + self.spec.actions.choices))
        self.last, self.mean, self.variance = None, 0.0, 1e-3

    def act(self, steps: Steps) -> Actions:
        """Answer the agents that ask."""
        asking, spec, rng = steps.decisions(), self.spec.actions, self.rng
        self.steps += asking.size
        flat = [
            each.reshape(asking.size, s.size)
            for each, s in zip(asking.observations, self.spec.sensors, strict=True)
        ]
        inputs = np.tanh(np.hstack([np.ones((asking.size, 1)), *flat])[:, : len(self.weights)])
        if self.kind == "drifting":
            self.weights += rng.normal(0, np.sqrt(asking.size / 2000 / len(self.weights)), self.weights.shape)
        elif self.kind != "random" and self.last and asking.size:
            self._learn(steps)
        means, logits = np.split(inputs @ self.weights, [spec.continuous], axis=1)
        noise = rng.normal(0, 1, means.shape)
        logits = np.where(asking.allowed, logits, -1e9)
        deviation = 1 if self.kind == "random" else max(0.1, 0.6 * 0.5 ** (self.steps / 8000))
        actions = Actions(
            (means + deviation * noise).clip(-1, 1).astype(np.float32), choose(logits, spec, rng)
        )
        scores = [noise * (np.abs(means) < 1.5) - 0.1 * means.clip(-2, 2) * (np.abs(means) > 1)]
        for index, branch in enumerate(spec.branch_slices):
            chances = np.exp(logits[:, branch] - logits[:, branch].max(axis=1, keepdims=True))
            scores.append(
                np.eye(chances.shape[1])[actions.discrete[:, index]] - chances / chances.sum(1)[:, None]
            )
        self.last = asking.ids, inputs, np.hstack(scores)
        if self.heuristic and asking.size:
            taught = self.heuristic(asking.observations, asking.allowed, rng)
            follows = rng.random((asking.size, 1)) < min(self.steps / 10_000, 0.97)
            actions = Actions(*(np.where(follows, a, b) for a, b in zip(taught, actions, strict=True)))
        return actions

    def _learn(self, steps: Steps) -> None:
        ids, inputs, scores = self.last
        _, own, entries = np.intersect1d(ids, steps.ids, return_indices=True)
        if len(own):
            errors = (steps.rewards + steps.group_rewards)[entries] - self.mean
            self.mean += 0.1 * errors.mean()
            self.variance += 0.1 * (np.square(errors).mean() - self.variance)
            gains = (errors / (np.sqrt(self.variance) + 1e-6)).clip(-3, 3)
            self.weights += 0.004 * inputs[own].T @ (gains[:, None] * scores[own])


def edit_game(game: Game, edit: str) -> bool:
    """Edit a game's controls or its Max Step. Return False if the edit does not apply."""
    if edit not in ("flipped control", "slower", "half the Max Step"):
        return True
    if not isinstance(game, BatchedGame):
        return False
    contract, advance = game.contract, game.advance
    if edit == "half the Max Step":
        game.contract = dataclasses.replace(contract, max_step=contract.max_step // 2)
        return contract.max_step > 0

    def edited(actions: Actions) -> tuple:
        continuous, discrete = actions.continuous.copy(), actions.discrete.copy()
        continuous[:, :1] *= -1 if edit == "flipped control" else 0.7
        if not continuous.size:
            discrete[:, 0] = (discrete[:, 0] + 1) % contract.actions.branches[0]
        return advance(Actions(continuous, discrete))

    game.advance = edited
    return edit == "flipped control" or contract.actions.continuous > 0


REWARD_EDITS = {
    "rewards doubled": lambda rewards, ends, size: 2 * rewards,
    "rewards shifted": lambda rewards, ends, size: rewards - size,
    "step penalty": lambda rewards, ends, size: rewards - size / 10,
    "ending doubled": lambda rewards, ends, size: rewards * (1 + ends),
    "gains removed": lambda rewards, ends, size: np.minimum(rewards, 0),
}
EDITS = *REWARD_EDITS, "flipped control", "slower", "half the Max Step"


def play(
    game: Game, players: dict, watches: dict, steps_wanted: int, noise: str, size: float, edit: str = ""
) -> tuple:
    """Return the first change noticed, the steps played, the game's rewards, and how many were edited."""
    entries, played, rewards, touched, offsets = game.start(), 0, [], 0, defaultdict(dict)
    scores = {name: (tracker := EpisodeTracker(), RecentReturn(tracker, 1000)) for name in watches}
    while played < steps_wanted:
        actions = {}
        for key, steps in entries.items():
            own = steps.rewards + steps.group_rewards
            rewards.append(own)
            paid = (
                REWARD_EDITS[edit](own, steps.done & ~steps.interrupted, size)
                if edit in REWARD_EDITS
                else own
            )
            touched += np.count_nonzero(paid != own)
            if noise == "by episode":
                known = offsets[key]
                paid = paid + [
                    known.pop(i, 0) if d else known.setdefault(i, game.rng.normal(0, size))
                    for i, d in zip(steps.ids.tolist(), steps.done, strict=True)
                ]
            elif noise != "none":
                paid = paid + size * game.rng.standard_t(1.5 if noise == "heavy-tailed" else 100, steps.size)
            steps = steps._replace(rewards=paid.astype(np.float32), group_rewards=0 * steps.group_rewards)
            actions[key] = players[key.name].act(steps)
            played += steps.decision_count
            watch, (tracker, recent) = watches[key.name], scores[key.name]
            ended = [tracker.enter(part)[1] for part, _ in split_repeated_agents(steps)]
            watch.add_returns([each.own for each in recent.add(list(filter(None, ended)), played)])
            if watch.add(steps, actions[key]) and (change := watch.compare()):
                return change, played, rewards, touched
        entries = game.step(actions)
    return None, played, rewards, touched


def trial(name: str, options: dict, policy: str, seed: int, edits: list[str]) -> Iterator[tuple]:
    """Yield the noise, and for each edit what was noticed and when."""
    rng = np.random.default_rng([seed, POLICIES.index(policy), *name.rpartition(":")[2].encode()])
    noise, old_steps, game = rng.choice(NOISES), rng.choice(OLD_STEPS), make_game(name, options, seed)
    players = {each: Player(policy, game, each, rng) for each in game.contracts}
    watches = {each: ChangeWatch(contract.spec) for each, contract in game.contracts.items()}
    sample = np.concatenate(
        play(make_game(name, options, seed), *copy.deepcopy((players, watches)), 1000, "none", 0)[2]
    )
    size = float(sample.std() or np.abs(sample).mean() or 0.1)
    play(game, players, watches, old_steps, noise, size)
    for watch in watches.values():
        watch.abandon(0)
        watch.note_break()
    for edit in edits:
        game = make_game(name, options, seed + 1000)
        if edit_game(game, edit):
            change, played, _, touched = play(
                game, *copy.deepcopy((players, watches)), NEW_STEPS, noise, size, edit
            )
            if edit not in REWARD_EDITS or touched >= 20 or change:
                yield noise, old_steps, edit, change, played


def main() -> None:
    """Print each trial, and then the counts."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--games", nargs="+")
    parser.add_argument("--field", help="a file with the games " + ", ".join(FIELD_GAMES))
    parser.add_argument("--edits", type=int, default=2, help="how many to try in each trial")
    args = parser.parse_args()
    games = {name: (name, options) for name, options in GAMES.items()}
    games |= {name: (f"{args.field}:{name}", {}) for name in FIELD_GAMES if args.field}
    results = defaultdict(list)
    for seed in args.seeds:
        rng = np.random.default_rng(seed)
        for name in args.games or games:
            for policy in POLICIES:
                edits = ["unchanged", *rng.permutation(EDITS)[: args.edits].tolist()]
                for noise, old_steps, edit, change, played in trial(*games[name], policy, seed, edits):
                    results[edit, "quiet" if noise == "none" else "noisy"].append(played if change else None)
                    print(
                        f"{name} {policy} {seed} ({noise}, {old_steps}), {edit}: {change} {played}",
                        flush=True,
                    )
    for (edit, noise), steps in sorted(results.items()):
        noticed = [each for each in steps if each]
        when = f", after a median of {statistics.median(noticed):,.0f} steps" if noticed else ""
        print(f"{edit}, {noise}: {len(noticed)} of {len(steps)} called changed{when}")


if __name__ == "__main__":
    main()
