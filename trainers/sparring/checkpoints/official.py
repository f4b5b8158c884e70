"""Reading the `.pt` checkpoints of `mlagents-learn`. Torch is loaded only when one is read."""

from __future__ import annotations

import hashlib
import itertools
import warnings
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sparring.checkpoints.folder import BehaviorFiles, RunFolder
from sparring.checkpoints.format import Checkpoint, CheckpointError, DamagedCheckpointError
from sparring.checkpoints.status import read_status_numbers
from sparring.settings import BehaviorSettings, load_settings
from sparring_bridge import BehaviorSpec, SensorSpec
from sparring_bridge.arrays import Array
from sparring_bridge.formats.onnx_model import declared_spec, load_model

_SAFE_TORCH = "2.6"


def is_official(path: Path) -> bool:
    """Whether a checkpoint's name is that of one of `mlagents-learn`."""
    return path.suffix.lower() == ".pt"


@dataclass(frozen=True)
class OfficialCheckpoint:
    """A `.pt` file. It records no sensors or settings, so converting it needs them from elsewhere."""

    path: Path
    modules: dict[str, dict[str, Array]]
    step: int

    @property
    def behavior(self) -> str:
        """The name of its folder."""
        return self.path.absolute().parent.name

    @property
    def run(self) -> RunFolder:
        """Where its run's other files would be."""
        return RunFolder(self.path.absolute().parent.parent)

    def checkpoint(self, name: str, spec: BehaviorSpec, settings: BehaviorSettings) -> Checkpoint:
        """Convert it for a game, or if that has changed, for the sensors and actions of its run's model."""
        from sparring.checkpoints.official_weights import convert

        try:
            converted = convert(self.modules, name, spec, settings, str(self.path))
        except CheckpointError:
            if (own := self._own_spec(settings)) is None or not spec.changes_since(own):
                raise
            converted = convert(self.modules, name, own, settings, str(self.path))
        elo = read_status_numbers(self.run, "elo").get(self.behavior)
        return converted.with_header(step=self.step, updates=int(self.step > 0), elo=elo)

    def on_its_own(self) -> Checkpoint:
        """Convert it with no game, taking the settings from its run and the sensors from its `.onnx`."""
        run, spec = self.run, None
        if run.configuration.is_file():
            settings = load_settings(run.configuration)[0].find_behavior(self.behavior) or BehaviorSettings()
            spec = self._own_spec(settings)
        if spec is None:
            raise CheckpointError(
                f"{self.path} does not say what the agent observes. Keep it in its run, beside "
                f"configuration.yaml and {self.behavior}.onnx. If the run wrote no model, 'sparring learn "
                "--resume' writes one as soon as the game has connected and you stop it."
            )
        return self.checkpoint(self.behavior, spec, settings)

    def _own_spec(self, settings: BehaviorSettings) -> BehaviorSpec | None:
        models = [*self.run.path.glob("*.onnx"), *self.path.parent.glob("*.onnx")]
        model = next((m for m in models if m.stem == self.behavior or m.parent.name == self.behavior), None)
        return self._with_goals(declared_spec(load_model(model), str(model)), settings) if model else None

    def _with_goals(self, spec: BehaviorSpec, settings: BehaviorSettings) -> BehaviorSpec:
        """A model does not say which sensors are goals, but the weights say how wide they are together."""
        widths = [
            v.shape[1] for key, v in self.modules["Policy"].items() if key.endswith("hypernet.0.weight")
        ]
        if not widths:
            return spec
        hidden = settings.network_settings.hidden_units
        sizes = {
            i: s.size if len(s.shape) == 1 else hidden
            for i, s in enumerate(spec.sensors)
            if len(s.shape) != 2
        }
        subsets = (each for count in (1, 2, 3) for each in itertools.combinations(sizes, count))
        fits = [each for each in subsets if sum(sizes[i] for i in each) == widths[0]]
        if len(fits) != 1:
            raise CheckpointError(
                f"{self.path} does not say which sensors are goals. 'sparring learn --resume' asks the game."
            )
        sensors = (SensorSpec(s.name, s.shape, s.kind, i in fits[0]) for i, s in enumerate(spec.sensors))
        return BehaviorSpec(tuple(sensors), spec.actions)


def read_official(path: Path) -> OfficialCheckpoint:
    """Read the tensors of a `.pt`, and run none of its code."""
    import torch

    if not path.is_file():
        raise CheckpointError(f"There is no checkpoint at {path}.")
    if torch.__version__ < _SAFE_TORCH:  # torch's version compares as one, and not as text
        raise CheckpointError(
            f"Reading {path} could run code in it with torch {torch.__version__}. "
            f"Install {_SAFE_TORCH} or later."
        )
    try:
        if zipfile.is_zipfile(path):  # it has checksums, which torch does not test
            with zipfile.ZipFile(path) as archive:
                if name := archive.testzip():
                    raise zipfile.BadZipFile(name)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            saved = torch.load(path, map_location="cpu", weights_only=True)
        modules = {
            name: {key: values.numpy() for key, values in part.items() if isinstance(values, torch.Tensor)}
            for name, part in saved.items()
        }
        (step,) = modules["global_step"].values()
        if modules["Policy"] and all(
            np.isfinite(v).all() for part in modules.values() for v in part.values()
        ):
            return OfficialCheckpoint(path, modules, max(int(step.item()), 0))
    except Exception:  # torch's loader has no error class of its own
        pass
    raise DamagedCheckpointError(
        f"{path} is not a whole checkpoint of mlagents-learn, or holds more than tensors. If it was copied, "
        "copy it again."
    )


def official_checksum(files: BehaviorFiles) -> str:
    """Return the SHA-256 of a behavior's `checkpoint.pt`, or an empty string if it has none."""
    path = files.official_checkpoint
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""
