"""Gathering each behavior's numbers, and closing a summary every `summary_freq` steps."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Mapping

import numpy as np

from sparring.metrics.matches import Ended
from sparring.rollout.episodes import Episodes
from sparring.run.callback import Callback
from sparring.run.summary import BAD_FRAMES, RECENT_RETURN, REWARD_PER_STEP, Summary
from sparring.run.trainer import BehaviorTrainer
from sparring_bridge import Tick
from sparring_bridge.side_channel.built_in import Aggregation, Stat

log = logging.getLogger(__name__)


class Summaries(Callback):
    """Calls every callback's `on_summary`."""

    def __init__(self) -> None:
        self._bad_frames: Counter[str] = Counter()  # they wait here until their behavior has a trainer

    def on_message(self, tick: Tick) -> None:
        """A stat of the game names no behavior, so all get it."""
        if not (tick.stats or tick.bad_frames or tick.bad_stats or self._bad_frames):
            return
        self._bad_frames.update(tick.bad_frames)
        for name, trainer in self.run.behaviors.items():
            if count := self._bad_frames.pop(name, 0) + tick.bad_stats:
                trainer.bad_frames += count
                trainer.summary.add_stat(Stat(BAD_FRAMES, count, Aggregation.SUM))
            for stat in tick.stats if trainer.records() else ():
                trainer.summary.add_stat(stat)

    def on_episodes(self, trainer: BehaviorTrainer, episodes: Episodes) -> None:
        """Add their returns and lengths."""
        if not trainer.has_group_rewards and np.count_nonzero(episodes.group_returns):
            trainer.has_group_rewards = True
            if not trainer.learner.needs_survivors:
                advice = "They are added to each member's own reward; poca shares them out."
                log.warning("'%s' gets group rewards. %s", trainer.name, advice)
        extrinsic = trainer.settings.reward_signals.get("extrinsic")
        strength = extrinsic.strength if extrinsic else None
        trainer.summary.add_episodes(episodes, strength, has_groups=trainer.has_group_rewards)

    def on_update(self, trainer: BehaviorTrainer, stats: Mapping[str, float]) -> None:
        """Add its stats."""
        trainer.summary.add_means(stats)

    def on_step(self, ended: Ended) -> None:
        """Close the periods that are over."""
        for trainer in self.run.behaviors.values():
            period = trainer.settings.summary_freq
            if trainer.step // period > trainer.last_summary_step // period:
                self._close(trainer, trainer.step // period * period)

    def on_end(self, error: BaseException | None) -> None:
        """Close the last periods, where they have anything to tell."""
        for trainer in self.run.behaviors.values():
            has_news = trainer.summary.episodes or BAD_FRAMES in trainer.summary.scalars()
            if trainer.step > trainer.last_summary_step and (
                has_news or _reward_per_step(trainer) is not None
            ):
                self._close(trainer, trainer.step)

    def _close(self, trainer: BehaviorTrainer, step: int) -> None:
        summary = trainer.summary
        summary.step = trainer.last_summary_step = step
        summary.set("Is Training", 1)
        if estimate := trainer.score.recent.estimate:
            summary.set(RECENT_RETURN, estimate.total)
        if (per_step := _reward_per_step(trainer)) is not None:
            summary.set(REWARD_PER_STEP, per_step)
        try:
            self.run.callbacks.on_summary(trainer, summary)
        finally:
            trainer.summary = Summary()


def _reward_per_step(trainer: BehaviorTrainer) -> float | None:
    return trainer.score.value if trainer.score.measure == "reward per step" else None
