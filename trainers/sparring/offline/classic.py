"""The base of the offline models that are not neural networks."""

from __future__ import annotations

import importlib
from abc import abstractmethod
from typing import Any

from sparring.export.graph import ActionNodes, Graph, Graphable
from sparring.offline.data import Dataset
from sparring.settings import SettingsError
from sparring.settings.support import UnsuitedError


def scikit_learn(module: str) -> Any:
    """Import a module of scikit-learn."""
    try:
        return importlib.import_module(f"sklearn.{module}")
    except ImportError:
        raise SettingsError("This model needs scikit-learn. Install Sparring's 'classic' extra.") from None


class ClassicModel(Graphable):
    """A model that is exported as plain tensor operators, since Unity imports no ONNX-ML."""

    samples = False

    def __init__(self, dataset: Dataset) -> None:
        self.spec = dataset.examples.spec
        for sensor in (each for each in self.spec.sensors if len(each.shape) > 1):
            raise UnsuitedError(f"only model: network takes the sensor {sensor}.")

    @abstractmethod
    def outputs(self, graph: Graph, vectors: str) -> str:
        """Add the model to a graph. Return [B, continuous + choices]: the values, and each choice's score."""

    def export(self, graph: Graph, vectors: str, masks: str) -> ActionNodes:
        """Take the allowed choices with the best scores."""
        outputs, count, choices = (
            self.outputs(graph, vectors),
            self.spec.actions.continuous,
            self.spec.actions.choices,
        )
        return ActionNodes(
            greedy=graph.columns(outputs, slice(0, count)) if count else "",
            logits=graph.mask(graph.columns(outputs, slice(count, count + choices)), masks)
            if choices
            else "",
        )
