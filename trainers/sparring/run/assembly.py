"""Putting a run together from the loop and its callbacks."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from sparring.checkpoints.folder import RunFolder
from sparring.checkpoints.loader import CheckpointLoader
from sparring.run.callback import Callback
from sparring.run.callbacks.best_model import BestModel
from sparring.run.callbacks.diagnosis import Diagnosis
from sparring.run.callbacks.earlier_policies import KeepEarlierPolicies
from sparring.run.callbacks.early_stopping import StopForRareBehaviors, StopOnPlateau
from sparring.run.callbacks.game_changes import GameChanges
from sparring.run.callbacks.league import LeaguePlay
from sparring.run.callbacks.lessons import Lessons
from sparring.run.callbacks.model_to import ModelTo
from sparring.run.callbacks.progress import Announcements, Progress
from sparring.run.callbacks.saving import Saving
from sparring.run.callbacks.self_play import SelfPlay
from sparring.run.callbacks.summaries import Summaries
from sparring.run.checkpoint_manager import CheckpointManager
from sparring.run.collector import Collector, LocalCollector
from sparring.run.curriculum import Curriculum
from sparring.run.loop import Training
from sparring.run.options import RunOptions
from sparring.run.summary import Summary
from sparring.run.trainer import BehaviorTrainer
from sparring.run.trainer_factory import TrainerFactory
from sparring_bridge import Environment


class _Functions(Callback):
    """Calls the `on_update` and `on_summary` that `sparring.train` was given."""

    def __init__(self, run_options: RunOptions) -> None:
        self._options = run_options

    def on_update(self, trainer: BehaviorTrainer, stats: Mapping[str, float]) -> None:
        self._options.on_update(trainer.name, stats)

    def on_summary(self, trainer: BehaviorTrainer, summary: Summary) -> None:
        self._options.on_summary(trainer.name, summary.step, summary.scalars())


def assemble(
    run_options: RunOptions,
    environment: Environment,
    loader: CheckpointLoader,
    curriculum: Curriculum,
    folder: RunFolder,
    old_logs: Collection[Path],
    own: Sequence[Callback],
    outputs: Sequence[Callback],
) -> Training:
    """Callbacks hear of each event in the order of these lists, so what is saved comes before saving."""
    settings, env_spec = run_options.settings, run_options.env_spec
    learns = not settings.checkpoint_settings.inference
    shown = [Announcements(settings), Progress()]
    if learns:
        callbacks = [
            SelfPlay(),
            KeepEarlierPolicies(),
            LeaguePlay(),
            GameChanges(),
            Summaries(),
            Lessons(learns=True),
            StopOnPlateau(),
            StopForRareBehaviors(loader.unfinished(settings)),
            Diagnosis(settings.mute, folder.diagnosis),
            BestModel(),
            *own,
            Saving(CheckpointManager(folder, run_options, loader, old_logs), run_options),
            *([ModelTo(run_options.model_to, folder)] if run_options.model_to else []),
            *shown,
            *outputs,
            _Functions(run_options),
        ]
    else:
        callbacks = [Summaries(), Lessons(learns=False), Diagnosis(settings.mute, None), *own, *shown]
    collector = environment if isinstance(environment, Collector) else LocalCollector(environment)
    factory = TrainerFactory(run_options, collector.environment, loader)
    has_end = learns or bool(env_spec.mock or env_spec.gym)
    return Training(collector, factory, curriculum, callbacks, has_end=has_end)
