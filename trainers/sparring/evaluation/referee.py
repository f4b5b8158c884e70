"""Playing one policy against another, in a game with teams. Needs no torch."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from sparring.evaluation.evaluator import MAX_EPISODE_LENGTH, POLL_SECONDS, send_parameters
from sparring.evaluation.policies import BoundPolicy, EvaluationPolicy, RandomPolicy
from sparring.metrics.matches import PATIENCE, Matches, Result
from sparring.rollout.episodes import EpisodeTracker
from sparring.rollout.guard import GuardedEnvironment
from sparring.settings import SettingsError
from sparring.settings.parameters import ParameterSettings
from sparring_bridge import BehaviorKey, Environment, SparringError
from sparring_bridge.errors import ModelError

_MESSAGES_TO_FIND_TEAMS = 1000


class Tally(NamedTuple):
    """One side's results."""

    wins: int = 0
    draws: int = 0
    losses: int = 0

    @property
    def games(self) -> int:
        """How many were played."""
        return sum(self)

    @property
    def points(self) -> float:
        """1 for a win, and a half for a draw."""
        return self.wins + self.draws / 2


def total(by_team: Mapping[int, Tally]) -> Tally:
    """Add up the results from all seats."""
    return Tally(*map(sum, zip(*by_team.values(), strict=True)))


def share_of_points(by_team: Mapping[int, Tally]) -> float:
    """Return the mean over the seats, so that a seat's advantage cancels out."""
    return float(np.mean([each.points / each.games for each in by_team.values()]))


class Referee:
    """Seats the players, and counts the first matches to begin. The first to end would be the short ones."""

    def __init__(
        self,
        environment: Environment,
        seed: int,
        stopping: Callable[[], bool],
        parameters: Mapping[str, ParameterSettings] | None = None,
        max_episode_length: int = MAX_EPISODE_LENGTH,
    ) -> None:
        self._environment, self._stopping = GuardedEnvironment(environment), stopping
        self._random, self._patience = RandomPolicy(seed), max_episode_length
        self._trackers: dict[BehaviorKey, EpisodeTracker] = defaultdict(EpisodeTracker)
        self._group_sizes: dict[BehaviorKey, int] = {}
        self._matches = Matches(by_points=True)
        send_parameters(environment, parameters or {}, seed)

    def play(self, player: EvaluationPolicy, opponent: EvaluationPolicy, games: int) -> dict[int, Tally]:
        """Return the player's results by its team. A stop cuts them short, and may leave none."""
        if games < 1:
            raise SettingsError(f"The number of matches is {games}. Ask for at least 1.")
        if not (teams := self._find_teams()):
            return {}
        seatings, misfits = {}, dict[str, None]()
        for team in teams:
            seating = self._seat({each: player if each == team else opponent for each in teams}, misfits)
            if {key.team for key in seating} == set(teams):
                seatings[team] = seating
        if not seatings:
            raise ModelError("\n".join([f"{player.label} cannot play against {opponent.label}.", *misfits]))
        each = math.ceil(games / len(seatings))
        tallies = {team: self._count(team, seating, each) for team, seating in seatings.items()}
        return {team: tally for team, tally in tallies.items() if tally.games}

    def _find_teams(self) -> list[int]:
        for _ in range(_MESSAGES_TO_FIND_TEAMS):
            if len(teams := sorted({key.team for key in self._trackers})) > 1:
                return teams
            if self._stopping():
                return []
            self._step({})
        raise SparringError(
            f"Every agent of the game is in team {teams[0]}, so there is no seat for an opponent. Give each "
            "side its own Team Id, in Behavior Parameters."
        )

    def _seat(
        self, players: Mapping[int, EvaluationPolicy], misfits: dict[str, None]
    ) -> dict[BehaviorKey, BoundPolicy]:
        """A model that is named after one of the game's behaviors plays no other."""
        specs, seating = self._environment.specs, {}
        for key in self._trackers:
            player = players[key.team]
            own = [name for name in specs if player.is_named_after(name)]
            try:
                if own and key.name not in own:
                    raise ModelError(f"{player.label} is a model of '{own[0]}'.")
                seating[key] = player.bind(key.name, specs[key.name])
            except ModelError as error:
                misfits[f"'{key.name}': {error}"] = None
        return seating

    def _count(self, team: int, seating: Mapping[BehaviorKey, BoundPolicy], games: int) -> Tally:
        key = next(key for key in seating if key.team == team)
        tracker, scores, idle, settling = self._trackers[key], list[float](), 0, PATIENCE
        for _ in range(2):  # in a turn-based game, a match may have had its first move from the last player
            self._step(seating)
        counted = range(tracker.begun, tracker.begun + games * self._group_sizes.get(key, 1))
        while len(scores) < games and settling and not self._stopping():
            found = [each.score for each in self._step(seating) if each.key == key and each.serial in counted]
            scores, idle = scores + found, 0 if found else idle + 1
            if idle > self._patience:
                raise SparringError(
                    f"No match of '{key.name}' ended in {idle - 1:,} steps of the game. Give its agents a "
                    "Max Step or call EndEpisode. If matches are meant to be that long, raise "
                    "--max-episode-length."
                )
            if tracker.begun >= counted.stop and tracker.oldest_open >= counted.stop:
                settling -= 1  # some were dropped, and a last result may still wait for the other side's
        return Tally(*map(scores.count, (1, 0.5, 0)))

    def _step(self, seating: Mapping[BehaviorKey, BoundPolicy]) -> list[Result]:
        """Answer one message. Whoever has no player acts at random."""
        while True:
            tick = self._environment.receive(POLL_SECONDS)
            for key, tracker in self._trackers.items():
                for agents in tick.abandoned_by(key.name):
                    tracker.abandon(agents)
                    if key in seating:
                        seating[key].forget(agents)
            specs, actions, ended = self._environment.specs, {}, {}
            for key, steps in tick.steps.items():
                actions[key] = (seating.get(key) or self._random.bind(key.name, specs[key.name])).act(steps)
                ended[key] = self._trackers[key].add(steps)
                if key not in self._group_sizes and len(groups := steps.decisions().group_ids):
                    self._group_sizes[key] = len(groups) // len(set(groups)) if groups.all() else 1
            self._environment.send(actions)
            if tick.steps or self._stopping():
                return list(self._matches.add(ended))


def match_result(model: str, against: str, by_team: Mapping[int, Tally], seed: int) -> dict[str, Any]:
    """Return what `eval --against --json` prints."""
    return {
        "model": model,
        "against": against,
        **total(by_team)._asdict(),
        "share_of_points": share_of_points(by_team) if by_team else None,
        "seats": [{"team": team, **tally._asdict()} for team, tally in by_team.items()],
        "seed": seed,
    }
