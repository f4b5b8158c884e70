"""Plant each mistake in two mocks, train, and count how often it is named. Then train sound games.

    python benchmarks/diagnosis.py planted [--seeds 10] [CODE ...]
    python benchmarks/diagnosis.py sound [--seeds 1] [GAME[:MAX_STEPS] ...]

A run counts if it warns with the right code and names the right place, within 100,000 steps.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import logging
import statistics
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from runs import in_process

from sparring.cli import main as sparring
from sparring_mock.registry import GAMES

STEPS, FIRST_SEED = 100_000, 101
# Cheap settings that still learn: a small network, few passes, and 32 agents.
PPO = {
    "max_steps": STEPS,
    "summary_freq": 50_000,
    "time_horizon": 64,
    "hidden_units": 32,
    "normalize": "false",
}
PPO |= {"batch_size": 512, "buffer_size": 4096, "learning_rate": 0.003, "num_epoch": 2}
AGENTS = 32
TRAINABLE = [game for game in GAMES if game != "sensors"]


class Case(NamedTuple):
    """A mistake in a game or in its settings, and words that its finding must have."""

    code: str
    game: str
    mistake: str = ""
    words: str = ""
    settings: dict[str, object] = {}  # noqa: RUF012
    agents: int = AGENTS


def lesson(behavior: str, threshold: float) -> dict[str, object]:
    """Return a curriculum whose first lesson has this threshold."""
    criteria = {"behavior": behavior, "measure": "reward", "threshold": threshold, "min_lesson_length": 50}
    lessons = [{"name": "a", "value": 1, "completion_criteria": criteria}, {"name": "b", "value": 2}]
    return {"environment_parameters.level.curriculum": json.dumps(lessons)}


SELF_PLAY = {"self_play.team_change": 10_000}
CASES = [
    Case("constant-observation", "reach", "constant-observation:4", "Value 4 "),
    Case("constant-observation", "cartpole", "constant-observation:0", "Value 0 "),
    Case("blind-sensor", "kart", "blind-sensor", "Every ray of sensor 'RayPerceptionSensor'"),
    Case("blind-sensor", "push", "blind-sensor", "Every ray of"),
    Case("observation-scale", "reach", "observation-scale:4,5", "Values 4 to 5 "),
    Case("observation-scale", "kart", "observation-scale:2", "Value 2 "),
    Case("world-coordinates", "reach", "world-coordinates:0,4", "Values 0, 4 "),
    Case("world-coordinates", "cartpole", "world-coordinates:0", "Value 0 "),
    Case("hidden-state", "reach", "hidden-state:2,3", "values 0 to 1, 4 to 5 "),
    Case("hidden-state", "cartpole", "hidden-state:1,3", "values 0 to 1 "),
    Case("reward-scale", "reach", "reward-scale"),
    Case("reward-scale", "cartpole", "reward-scale"),
    Case("rare-reward", "reach", "rare-reward", agents=64),
    Case("rare-reward", "lock", "rare-reward", agents=64),
    Case("ending-pays", "reach", "ending-pays"),
    Case("ending-pays", "snake", "ending-pays"),
    Case("reward-after-end", "reach", "reward-after-end", "about -1 "),
    Case("reward-after-end", "kart", "reward-after-end", "about -5 "),
    Case("endless-episodes", "lock", "endless-episodes"),
    Case("endless-episodes", "reach", "endless-episodes", agents=12),
    Case("state-not-reset", "reach", "state-not-reset:velocity", "Values 2 to 3 "),
    Case("state-not-reset", "kart", "state-not-reset:speed", "Value 0 "),
    Case("state-not-reset", "cartpole", "ends-twice", "right after a longer one"),
    Case("shared-reset", "reach", "shared-reset"),
    Case("shared-reset", "kart", "shared-reset"),
    Case("dead-action", "reach", "dead-action:1", "Continuous action 1 changed"),
    Case("dead-action", "kart", "dead-action:2", "Discrete branch 0 changed"),
    Case("wild-values", "reach", "wild-values:50", "at [0] of sensor 0"),
    Case("wild-values", "kart", "wild-values:50", "at [0] of sensor 1"),
    Case("teams", "duel", "teams", "No side ever wins", SELF_PLAY),
    Case("teams", "crowd", "teams", "No side ever wins", SELF_PLAY),
    Case("lesson-stuck", "xor", "", "pass 2", lesson("Xor", 2), agents=64),
    Case("lesson-stuck", "reach", "", "pass 50", lesson("Reach", 50), agents=64),
    Case("updates-too-small", "reach", "", "", {"learning_rate": 1e-7}),
    Case("updates-too-small", "cartpole", "", "", {"learning_rate": 1e-7}),
    Case("updates-too-large", "reach", "", "", {"learning_rate": 0.3}),
    Case("updates-too-large", "cartpole", "", "", {"learning_rate": 0.3}),
    Case("time-scale", "reach", "time-scale", agents=4),
    Case("time-scale", "cartpole", "time-scale", agents=4),
]


class Listener(logging.Handler):
    """Collects the warnings of the diagnosis."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.said: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        """Keep one."""
        self.said.append(record.getMessage())


def attempt(case: Case, seed: int, listener: Listener) -> tuple[int, list[dict[str, Any]]]:
    """Return the steps that were played, and the findings."""
    options: dict[str, object] = {"mistake": case.mistake} if case.mistake else {}
    if case.code == "time-scale":
        flags = f"--mock={case.game}", f"--option=mistake={case.mistake}", f"--num-areas={case.agents}"
        with contextlib.redirect_stdout(io.StringIO()) as output:
            sparring(["check", *flags, f"--seed={seed}", "--steps=600", "--json"])
        return 0, json.loads(output.getvalue())["findings"]

    def is_named() -> bool:
        return any(f"[{case.code}]" in each for each in listener.said)

    listener.said.clear()
    settings = {**PPO, "num_areas": case.agents, **case.settings}
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "ppo.yaml")
        config.write_text("default_settings: {trainer_type: ppo}", "utf-8")
        result = in_process(case.game, str(config), folder, seed, options, settings, is_named)
    return max(each["steps"] for each in result["behaviors"].values()), result["findings"]


def planted(seeds: range, codes: list[str], listener: Listener) -> None:
    """Print a row for each case."""
    print("| Code | Game | Planted | Named | Median step | Other warnings |\n|---|---|---|---|---|---|")
    for case in (each for each in CASES if not codes or each.code in codes):
        steps, others = [], []
        for seed in seeds:
            step, findings = attempt(case, seed, listener)
            warnings = {each["code"]: each["problem"] for each in findings if each["level"] != "note"}
            steps += [step] * (case.words in warnings.get(case.code, "\0") and case.code in warnings)
            others += sorted(warnings.keys() - {case.code})
        median = f"{statistics.median(steps):,.0f}" if any(steps) else "-"
        extra = ", ".join(f"{code} ({others.count(code)})" for code in sorted(set(others)))
        row = case.code, case.game, case.mistake or "settings", f"{len(steps)}/{len(seeds)}", median, extra
        print(f"| {' | '.join(row)} |", flush=True)


def sound(seeds: range, games: list[str], listener: Listener) -> None:
    """Print whatever was said in whole runs of the shipped games, each with its own config."""
    for game, _, steps_given in (each.partition(":") for each in games or TRAINABLE):
        for seed in seeds:
            listener.said.clear()
            with tempfile.TemporaryDirectory() as folder:
                result = in_process(
                    game, None, folder, seed, {}, {"max_steps": steps_given} if steps_given else {}
                )
            steps, notes = max(b["steps"] for b in result["behaviors"].values()), result["findings"]
            print(game, f"{steps:,} steps", [each["code"] for each in notes], listener.said, flush=True)


def main() -> None:
    """Run one of the two."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=["planted", "sound"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    args, listener = parser.parse_intermixed_args(), Listener()
    logging.getLogger("sparring").addHandler(logging.NullHandler())
    logging.getLogger("sparring.diagnosis").addHandler(listener)
    seeds = range(args.first_seed, args.first_seed + (args.seeds or (10 if args.kind == "planted" else 1)))
    {"planted": planted, "sound": sound}[args.kind](seeds, args.names, listener)


if __name__ == "__main__":
    main()
