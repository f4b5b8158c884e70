"""`sparring learn` for `trainer_type: offline`."""

from __future__ import annotations

import contextlib
import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from sparring.checkpoints.folder import RunFolder, run_path
from sparring.checkpoints.loader import require_free
from sparring.checkpoints.replacing import replacing
from sparring.environments.factory import EnvironmentSpec
from sparring.export.formats import describe_packages, packages_for
from sparring.export.graph import Graphable
from sparring.export.legacy import require_legacy_support
from sparring.export.model import export_model
from sparring.files import write_whole
from sparring.offline.bayes import NaiveBayes
from sparring.offline.data import Dataset, held_out_rows, read_dataset
from sparring.offline.neighbours import Neighbours
from sparring.offline.tree import Trees
from sparring.rollout.features import split_sensors
from sparring.run.interrupts import stop_requests
from sparring.run.options import AUTOSAVE_SECONDS, RunOptions, ignore
from sparring.settings import BehaviorSettings, SettingsError
from sparring.settings.offline import OfflineSettings
from sparring.settings.support import naming, require_supported
from sparring_bridge import Actions, Steps
from sparring_bridge.formats.onnx_model import OnnxPolicy

log = logging.getLogger(__name__)

_CLASSIC: dict[str, Callable[..., Graphable]] = {
    "neighbours": Neighbours,
    "categorical_bayes": NaiveBayes,
    "gaussian_bayes": NaiveBayes,
    "tree": Trees,
}
_EPISODES_AT_ONCE = 32  # `neighbours` compares each row with every example


def fit_offline(run_options: RunOptions, stopping: Callable[[], bool] = lambda: False) -> dict[str, Any]:
    """Fit every behavior, and only then write the run."""
    settings, choice = run_options.settings, run_options.settings.checkpoint_settings
    blocks = dict(settings.behaviors or settings.behavior_blocks())
    _require_only_data(run_options, blocks)
    folder, results = RunFolder(run_path(choice.results_dir, choice.run_id)), {}
    files: dict[Path, bytes] = {}
    with folder.locked():
        require_free(folder, choice)
        for name, block in blocks.items():
            own = block.hyperparameters
            assert isinstance(own, OfflineSettings)
            name = name if settings.behaviors else Path(own.data).stem
            with naming(name, block), stop_requests(at_once=True):  # half a fit is not worth saving
                model, result = _fit(name, block, own, run_options, stopping)
            places = folder.files_of(name)
            results[name] = {"model": str(places.model), **result}
            files |= {places.model: model, places.fit: json.dumps(result, indent=2).encode()}
            if result["tree"]:
                files[places.tree] = f"{result['tree']}\n".encode()
        if stopping():
            raise KeyboardInterrupt
        with replacing(folder, results, folder.player_logs()) if choice.force else contextlib.nullcontext():
            for path, data in {folder.configuration: settings.as_run_file(), **files}.items():
                write_whole(path, data)
    return {"run_id": choice.run_id, "seed": settings.env_settings.seed, "fits": results}


def _require_only_data(run_options: RunOptions, blocks: dict[str, BehaviorSettings]) -> None:
    settings, choice = run_options.settings, run_options.settings.checkpoint_settings
    asked = {
        "another trainer_type in the same config": any(b.trainer_type != "offline" for b in blocks.values()),
        "--raw-image-order": run_options.env_spec.channels_first is not None,
        "--moved": bool(run_options.moves),
        "--model-to": run_options.model_to is not None,
        "--listen": run_options.env_spec.editor_host != EnvironmentSpec.editor_host,
        "a game, as --env, --mock or --gym names one": run_options.env_spec
        != EnvironmentSpec(editor_port=run_options.env_spec.editor_port)
        or settings.env_settings.env_path,
        "environment_parameters": settings.environment_parameters,
        "--resume or --inference": choice.resume or choice.inference,
        "--initialize-from or init_path": choice.initialize_from or any(b.init_path for b in blocks.values()),
    }
    for what in filter(asked.get, asked):
        raise SettingsError(
            f"trainer_type offline fits its data in one go, and has no use for {what}. Remove that."
        )
    unused = [
        *settings.env_settings.model_dump(exclude_defaults=True, exclude={"seed"}),
        *settings.engine_settings.model_dump(exclude_defaults=True),
        *["--autosave"] * (run_options.autosave_seconds != AUTOSAVE_SECONDS),
        *(name for name in ("on_update", "on_summary") if getattr(run_options, name) is not ignore),
    ]
    if unused:
        log.warning("These settings do not apply to trainer_type offline: %s.", ", ".join(unused))


def _fit(
    name: str,
    block: BehaviorSettings,
    own: OfflineSettings,
    run_options: RunOptions,
    stopping: Callable[[], bool],
) -> tuple[bytes, dict[str, Any]]:
    dataset, rng = read_dataset(own), np.random.default_rng(run_options.settings.env_settings.seed)
    require_supported(name, block, dataset.examples.spec)
    if run_options.model_format == "legacy":  # refused now, and not after the fit
        network = block.network_settings
        is_hyper = network.goal_conditioning_type == "hyper"
        require_legacy_support(
            dataset.examples.spec, has_memory=bool(network.memory), conditions_on_goals=is_hyper
        )
    is_held = held_out_rows(dataset.examples.lengths, own.held_out, rng)
    known, unseen = dataset.split(is_held)
    if own.model == "network":
        from sparring.offline.network import Network  # loads torch

        model: Graphable = Network(known, block, rng, run_options.settings.torch_settings.device, stopping)
    else:
        model = _CLASSIC[own.model](known, own, rng)
    model_format = run_options.model_format or "standard"
    data = export_model(model, model_format)
    return data, {
        "for_package": describe_packages(packages_for(dataset.examples.spec, model_format)),
        "examples": len(known.examples.features),
        "held_out_examples": len(unseen.examples.features),
        "held_out_episodes": len(unseen.examples.lengths) if len(dataset.examples.lengths) > 1 else None,
        "quality": _quality(known, unseen, answers_of(data, unseen)) if is_held.any() else {},
        "inputs": dataset.inputs if not dataset.examples.spec.sensors[0].name else None,
        "choices": dataset.choices,
        "tree": model.text() if isinstance(model, Trees) else None,
    }


def answers_of(model: bytes, dataset: Dataset) -> Actions:
    """Play the examples to the model file itself, episode by episode, so that its memory is used."""
    spec, features, _, _, lengths = dataset.examples
    proto = onnx.load_from_string(model)
    policy = OnnxPolicy(proto, spec, deterministic=True)
    has_memory = any(each.name == "recurrent_in" for each in proto.graph.input)
    lengths = lengths if has_memory else np.ones(len(features), np.int64)  # any rows can then share a batch
    answers, starts = Actions.zeros(len(features), spec.actions), np.cumsum(lengths) - lengths
    for first in range(0, len(lengths), _EPISODES_AT_ONCE):
        episodes = np.arange(first, min(first + _EPISODES_AT_ONCE, len(lengths)))
        for time in range(lengths[episodes].max()):
            ids = episodes[lengths[episodes] > time]
            rows = starts[ids] + time
            agents = ids if has_memory else ids - first  # the policy keeps an entry for each agent
            steps = Steps.asking(agents, split_sensors(features[rows], spec), spec.actions.choices)
            answers.continuous[rows], answers.discrete[rows] = policy.act(steps)
    return answers


def _quality(known: Dataset, unseen: Dataset, answers: Actions) -> dict[str, dict[str, float]]:
    """Return each decision's error or accuracy, beside that of always giving the commonest answer."""
    guesses: dict[str, Any]
    trained, wanted, quality = known.examples.actions, unseen.examples.actions, {}
    for index, name in enumerate(known.values):
        guesses = {
            "error": answers.continuous[:, index],
            "error_of_usual": np.median(trained.continuous[:, index]),
        }
        quality[name] = {
            key: float(np.abs(v - wanted.continuous[:, index]).mean()) for key, v in guesses.items()
        }
    for index, name in enumerate(known.choices):
        guesses = {
            "accuracy": answers.discrete[:, index],
            "accuracy_of_usual": np.bincount(trained.discrete[:, index]).argmax(),
        }
        quality[name] = {key: float((v == wanted.discrete[:, index]).mean()) for key, v in guesses.items()}
    return quality


def describe_fits(result: dict[str, Any]) -> str:
    """Say how good each model is, and how to feed it."""
    lines = []
    for name, fit in result["fits"].items():
        lines += [fit["tree"], ""] if fit["tree"] else []
        source = f"of {n:,} other episodes" if (n := fit["held_out_episodes"]) else "at the data's end"
        test = (
            f", and tested on {fit['held_out_examples']:,} {source}" if fit["quality"] else ", and not tested"
        )
        lines.append(f"{name}: fitted to {fit['examples']:,} examples{test}.")
        for decision, q in fit["quality"].items():
            lines.append(
                f"  {decision}: {q['accuracy']:.1%} right (always the usual: {q['accuracy_of_usual']:.1%})"
                if "accuracy" in q
                else f"  {decision}: off by {q['error']:.3g} (always the usual: {q['error_of_usual']:.3g})"
            )
        if fit["inputs"] and not fit["inputs"][0].endswith("[0]"):
            lines.append(f"  observations, in order: {', '.join(fit['inputs'])}")
            lines += [
                f"  choices of {branch}, from 0: {', '.join(words)}"
                for branch, words in fit["choices"].items()
            ]
        lines.append(f"  model: {fit['model']} (for Unity package {fit['for_package']})")
    return "\n".join(lines)
