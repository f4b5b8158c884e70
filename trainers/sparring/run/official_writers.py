"""Stats writers that were written for `mlagents-learn`, and are registered as `mlagents.stats_writer`.

They get look-alikes of its options and summaries, since its own classes refuse trainer types such as auto.
"""

from __future__ import annotations

import enum
import importlib
import importlib.util
from collections import defaultdict
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sparring.run.summary import Summary
from sparring.settings import BehaviorSettings, RunSettings
from sparring.settings.section import Section
from sparring_bridge.side_channel.built_in import Aggregation

GROUP = "mlagents.stats_writer"
_DEFAULTS, _STATS = "mlagents.plugins.stats_writer", "mlagents.trainers.stats"


class _PropertyType(enum.Enum):
    HYPERPARAMETERS = "hyperparameters"
    SELF_PLAY = "selfplay"


class _StatsSummary(NamedTuple):
    full_dist: list[float]
    aggregation_method: Any

    @property
    def aggregated_value(self) -> float:
        return self.sum if self.aggregation_method.name == "SUM" else self.mean

    @property
    def mean(self) -> float:
        return float(np.mean(self.full_dist))

    @property
    def std(self) -> float:
        return float(np.std(self.full_dist))

    @property
    def num(self) -> int:
        return len(self.full_dist)

    @property
    def sum(self) -> float:
        return float(np.sum(self.full_dist))


class _Options:
    """A section of our settings, with what the official class of that section has beyond it."""

    def __init__(self, section: Section, **more: Any) -> None:
        vars(self).update(dict(section), **more)
        self._section = section

    def as_dict(self) -> dict[str, Any]:
        return self._section.model_dump(mode="json")


def installed() -> list[metadata.EntryPoint]:
    """Return the plugins, without the official package's own, which would repeat what we write and print."""
    return [entry for entry in metadata.entry_points(group=GROUP) if entry.module != _DEFAULTS]


def load(entry: metadata.EntryPoint) -> Any:
    """Import a plugin, and undo what importing mlagents does to torch."""
    import torch

    threads = torch.get_num_threads()
    try:
        _enums()
        return entry.load()
    finally:
        torch.set_num_threads(threads)
        if torch.cuda.is_available():  # it makes CUDA the default for every new tensor
            torch.set_default_device(None)


def _enums() -> tuple[Any, Any]:
    """Return the kinds of aggregation and of property. A writer compares them with the official ones."""
    if importlib.util.find_spec("mlagents") is None:
        return Aggregation, _PropertyType
    stats = importlib.import_module(_STATS)
    return stats.StatsAggregationMethod, stats.StatsPropertyType


def _run_options(settings: RunSettings) -> Any:
    choice = settings.checkpoint_settings
    results = Path(choice.results_dir).expanduser()
    paths = {
        "write_path": str(results / choice.run_id),
        "run_logs_dir": str(results / choice.run_id / "run_logs"),
        "maybe_init_path": choice.initialize_from and str(results / choice.initialize_from),
    }
    defaults = settings.default_settings and _Options(settings.default_settings)
    named = {name: _Options(block) for name, block in settings.behaviors.items()}
    return _Options(
        settings,
        default_settings=defaults,
        behaviors=defaultdict(lambda: defaults, named) if defaults else named,
        checkpoint_settings=_Options(choice, **paths),
    )


class OfficialAdapter:
    """Calls the writers of one plugin as `mlagents-learn` would."""

    def __init__(self, plugin: Callable[[Any], Any], settings: RunSettings) -> None:
        options = _run_options(settings)
        folder = Path(options.checkpoint_settings.write_path)
        self._writers = [each for each in plugin(options) if not _repeats_us(each, folder)]
        self._aggregations, self._properties = _enums()

    def add_behavior(self, name: str, settings: BehaviorSettings) -> None:
        """Give the behavior's settings."""

        def tell(writer: Any) -> None:
            writer.add_property(name, self._properties.HYPERPARAMETERS, settings.model_dump(mode="json"))
            if settings.self_play:
                writer.add_property(name, self._properties.SELF_PLAY, True)

        self._call_each("add_property", tell)

    def add_summary(self, behavior: str, step: int, summary: Summary) -> None:
        """Give a summary. Only histograms have kept their single values, so other stats have one value."""

        def stats() -> Iterator[tuple[str, _StatsSummary]]:
            for tag, value in summary.scalars().items():
                values = summary.histograms.get(tag)
                kind = Aggregation.HISTOGRAM if values else summary.aggregations.get(tag, Aggregation.AVERAGE)
                yield tag, _StatsSummary(list(values or [float(value)]), self._aggregations[kind.name])

        def tell(writer: Any) -> None:
            own = dict(stats())
            for tag, stat in own.items() if hasattr(writer, "on_add_stat") else ():
                for value in stat.full_dist:
                    writer.on_add_stat(behavior, tag, value, stat.aggregation_method)
            writer.write_stats(behavior, own, step)

        self._call_each("write_stats", tell)

    def close(self, error: BaseException | None) -> None:
        """The official interface has no such call."""

    def _call_each(self, method: str, tell: Callable[[Any], None]) -> None:
        """Raise a writer's error only once the others have had their turn."""
        errors = []
        for writer in (each for each in self._writers if hasattr(each, method)):
            try:
                tell(writer)
            except Exception as error:
                errors.append(error)
        if errors:
            raise errors[0]


def _repeats_us(writer: Any, folder: Path) -> bool:
    """Whether it is one of the official defaults, which a plugin may return beside its own writers."""
    if type(writer).__module__ != _STATS:
        return False
    return Path(getattr(writer, "base_dir", folder)).resolve() == folder.resolve()
