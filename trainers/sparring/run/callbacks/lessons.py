"""Moving the curriculum on as a run goes."""

from __future__ import annotations

from sparring.metrics.matches import Ended
from sparring.run.callback import Callback
from sparring.run.summary import LESSON, Summary
from sparring.run.trainer import BehaviorTrainer
from sparring_bridge import Actions, Steps, Tick


class Lessons(Callback):
    """Sends the environment parameters, and if the run `learns`, passes their lessons."""

    def __init__(self, *, learns: bool) -> None:
        self._learns, self._tick = learns, Tick()

    def on_start(self) -> None:
        """Give the game every parameter's value."""
        self.run.curriculum.begin(self.run.environment)

    def on_message(self, tick: Tick) -> None:
        """Keep it until it is known whether it was played in the current lesson."""
        self._tick = tick

    def on_steps(self, trainer: BehaviorTrainer, steps: Steps, actions: Actions) -> None:
        """Take the episodes that now count. None counts that began before the game had the lesson."""
        if self.run.collector.is_stale:
            trainer.score.restart()
        elif trainer.score.counted:
            self.run.curriculum.add_episodes(trainer.name, trainer.score.counted)

    def on_step(self, ended: Ended) -> None:
        """Pass the lessons whose criteria are met."""
        run = self.run
        if not (self._learns and run.curriculum.lessons):
            return
        for stat in () if run.collector.is_stale else self._tick.stats:
            run.curriculum.add_stat(stat)
        if self._tick.steps and run.curriculum.advance(run.behaviors, run.environment):
            run.collector.begin_lesson()
            for trainer in run.behaviors.values():
                run.change_game(trainer, "lesson")

    def on_summary(self, trainer: BehaviorTrainer, summary: Summary) -> None:
        """Log each parameter's lesson."""
        for name, lesson in self.run.curriculum.lessons.items():
            summary.set(LESSON + name, lesson)
