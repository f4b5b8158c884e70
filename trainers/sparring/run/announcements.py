"""What a run says of a behavior, apart from its progress and its findings."""

from __future__ import annotations

import logging
from collections import Counter

from sparring.run.trainer import BehaviorTrainer

log = logging.getLogger(__name__)


class Announcer:
    """Says when a behavior begins, what its learner chooses, and why it ends."""

    def __init__(self, *, learns: bool) -> None:
        self._learns = learns
        self._choices_shown: Counter[str] = Counter()

    def begin(self, trainer: BehaviorTrainer, device: object, notice: str | None) -> None:
        """`notice` is any warning about where its settings came from."""
        inputs = sum(sensor.size for sensor in trainer.spec.sensors)
        start = f", from step {trainer.step:,}" if trainer.step else ""
        doing = "Training" if self._learns else "Playing"
        device = device if trainer.settings.hyperparameters.uses_torch else "cpu"
        log.info(
            "%s '%s' on %s%s: %d observations; actions: %s.",
            *(doing, trainer.name, device, start, inputs, trainer.spec.actions),
        )
        self.show_choices(trainer)
        if notice:
            log.warning("%s", notice)
        if trainer.progress >= 1:
            log.warning("'%s' has had its max_steps. To train on, add --set max_steps=MORE.", trainer.name)

    def show_choices(self, trainer: BehaviorTrainer) -> None:
        """Log what the learner has chosen since the last call."""
        for _, choice in trainer.learner.choices[self._choices_shown[trainer.name] :] if self._learns else ():
            log.info("%s, %s: %s", trainer.name, trainer.settings.trainer_type, choice)
            self._choices_shown[trainer.name] += 1

    def end(self, trainer: BehaviorTrainer) -> None:
        """Explain an end that no setting asked for."""
        if trainer.plateau and trainer.plateau.is_reached:
            log.info(
                "'%s' has not improved since step %s, so it is done. --resume trains it further.",
                *(trainer.name, f"{trainer.plateau.record_step:,}"),
            )
