"""PPO on some of a folder's clips, so that it can be cross-validated as the supervised fit is."""

from __future__ import annotations

import csv
import logging
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from sparring.arousal.fitting import Predictor
from sparring.environments.factory import EnvironmentSpec, find_config
from sparring.run.learn import learn
from sparring.run.options import RunOptions
from sparring.settings import load_settings
from sparring_bridge.arousal.model import ArousalModel
from sparring_bridge.motion.labelled import Clip

log = logging.getLogger(__name__)


def fit_with_ppo(clips: Sequence[Clip], options: Mapping[str, str], steps: int, seed: int) -> Predictor:
    """Train the mock's default config. `options` are the mock's, and name the folder of the clips."""
    log.info("Training PPO on %d clips.", len(clips))
    run_log = logging.getLogger("sparring.run")
    level = run_log.level
    with tempfile.TemporaryDirectory(prefix="sparring-") as folder:
        labels = Path(folder) / "labels.csv"
        with labels.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("clip", "arousal"), *((clip.name, clip.label) for clip in clips)])
        changes = {"max_steps": str(steps), "seed": str(seed), "results_dir": folder}
        settings, _ = load_settings(find_config("arousal", None), flags=changes)
        run_log.setLevel(logging.WARNING)
        try:
            result = learn(
                RunOptions(settings, EnvironmentSpec("arousal", {**options, "labels": str(labels)}))
            )
        finally:
            run_log.setLevel(level)
        return ArousalModel(result["behaviors"]["HandEmpathy"]["model"]).predict
