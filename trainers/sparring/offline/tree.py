"""Decision trees: one for each value and each branch."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from sparring.export.graph import Graph
from sparring.offline.classic import ClassicModel, scikit_learn
from sparring.offline.data import Dataset
from sparring.settings.offline import OfflineSettings
from sparring_bridge.arrays import Floats


class Trees(ClassicModel):
    """A graph makes all of a tree's tests at once, and finds the one leaf that agrees with them all."""

    def __init__(self, dataset: Dataset, settings: OfflineSettings, rng: np.random.Generator) -> None:
        super().__init__(dataset)
        self._dataset, trees = dataset, scikit_learn("tree")
        _, features, (continuous, discrete), *_ = dataset.examples
        limits = {
            "max_depth": settings.max_depth,
            "max_leaf_nodes": settings.max_leaves,
            "min_samples_leaf": settings.min_leaf,
        }
        seed = int(rng.integers(2**31))
        self.fitted = [
            *(
                trees.DecisionTreeRegressor(**limits, random_state=seed).fit(features, each)
                for each in continuous.T
            ),
            *(
                trees.DecisionTreeClassifier(criterion="entropy", **limits, random_state=seed).fit(
                    features, each
                )
                for each in discrete.T
            ),
        ]

    def _answers(self, index: int) -> Floats:
        """Return [nodes, 1] values, or [nodes, choices] shares."""
        fitted, count = self.fitted[index], self.spec.actions.continuous
        found = fitted.tree_.value[:, 0]
        if index < count:
            return found
        shares = np.zeros((len(found), self.spec.actions.branches[index - count]))
        shares[:, fitted.classes_] = found / found.sum(axis=1, keepdims=True)
        return shares

    def outputs(self, graph: Graph, vectors: str) -> str:
        """Put the trees' answers side by side."""
        return graph.join([self._export_tree(graph, vectors, index) for index in range(len(self.fitted))])

    def _export_tree(self, graph: Graph, vectors: str, index: int) -> str:
        tree, inputs = self.fitted[index].tree_, len(self._dataset.inputs)
        is_leaf = tree.children_left < 0
        if is_leaf.all():
            answer = self._answers(index)[0]
            return graph.affine(vectors, np.zeros((len(answer), inputs)), answer)
        forks = np.flatnonzero(~is_leaf)
        turns = np.zeros((tree.node_count, len(forks)), np.float32)  # on the way to a node: -1 left, 1 right
        for place, fork in enumerate(forks):  # parents come before their children
            for child, turn in (tree.children_left[fork], -1), (tree.children_right[fork], 1):
                turns[child] = turns[fork]
                turns[child, place] = turn
        limits = tree.threshold[forks].astype(np.float32)
        # Rounded down, so that a float32 observation falls on the side that it does in scikit-learn.
        limits = np.where(limits > tree.threshold[forks], np.nextafter(limits, np.float32(-np.inf)), limits)
        tested = graph.affine(vectors, np.equal.outer(tree.feature[forks], range(inputs)))
        to_right = graph.is_above(tested, graph.constant(-limits))
        paths = turns[is_leaf]
        reached = graph.node("Relu", graph.affine(to_right, paths, 1 - (paths > 0).sum(axis=1)))
        return graph.affine(reached, self._answers(index)[is_leaf].T)

    def text(self) -> str:
        """Return the trees as nested rules."""
        lines: list[str] = []
        for index, name in enumerate([*self._dataset.values, *self._dataset.choices]):
            answers, words = self._answers(index), self._dataset.choices.get(name)
            results = [
                f"{name} = {words[row.argmax()] if words else format(row[0], '.4g')}" for row in answers
            ]
            lines += self._rules(self.fitted[index].tree_, results.__getitem__)
        return "\n".join(lines)

    def _rules(self, tree: Any, result_of: Callable[[int], str]) -> Iterator[str]:
        """A test whose leaves all give one answer changes nothing, and is left out."""
        sole: dict[int, str | None] = {}
        for node in reversed(range(tree.node_count)):
            left, right = tree.children_left[node], tree.children_right[node]
            sole[node] = result_of(node) if left < 0 else sole[left] if sole[left] == sole[right] else None
        pending: list[tuple[int, int | None]] = [(0, 0)]
        while pending:
            depth, place = pending.pop()
            indent = "  " * depth
            if place is None:
                yield f"{indent}else:"
            elif sole[place]:
                yield f"{indent}{sole[place]}  ({tree.n_node_samples[place]:,} examples)"
            else:
                name, is_word, word = self._dataset.inputs[tree.feature[place]].partition("=")
                yield f"{indent}if {name} {f'is {word}' if is_word else f'> {tree.threshold[place]:.4g}'}:"
                pending += [
                    (depth + 1, tree.children_left[place]),
                    (depth, None),
                    (depth + 1, tree.children_right[place]),
                ]
