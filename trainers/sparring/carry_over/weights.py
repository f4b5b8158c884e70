"""Fitting a checkpoint's arrays to other sensors and actions, so that what is new has no effect at first."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np

from sparring.carry_over.layouts import NEW
from sparring.carry_over.matching import Matching
from sparring.carry_over.pairing import CarryOverError
from sparring.carry_over.parts import BRANCH, CONTINUOUS, Part
from sparring.networks.encoder import ATTENTION_WIDTH
from sparring.networks.state import State
from sparring.settings import NetworkSettings
from sparring_bridge.arrays import Array, Ints

_RELUCTANCE = 3.0  # the logit by which a new choice stands back. It is still tried now and then.
_FIRST_LOG_STD = -1.0
_IMAGE, _ENTITIES = "image", "variable-length"
_SENSOR = re.compile(r"(.*encoder\.sensors\.)(\d+)(\..*)")
_FIRST_OF_SENSOR = re.compile(r"\.(layers\.0|stages\.0\.0)\.weight")
_READS_ENCODED = re.compile(
    r"(body\.mlp|obs_embedding|obs_action_embedding)\.layers\.0\.weight$|\.weights\.0$"
)
_STARTS_AFRESH = re.compile(r"(\w*optimizer|reward_signals|novelty)\.")
_COUNTS = "normalizer.count", "history.count"
_MAY_BE_NEW = re.compile(r"encoder\.|normalizer\.|actor\.(mean|log_std_head|logits)\.")


def _take(values: Array, indexes: Ints, axis: int, fill: Array | float = 0) -> Array:
    """Return the values at these indexes of an axis, and `fill` where the index is `NEW`."""
    padded = np.concatenate(
        [values, np.zeros_like(values, shape=np.insert(np.delete(values.shape, axis), axis, 1))], axis
    )
    is_new = np.expand_dims(indexes == NEW, tuple(range(1, values.ndim - axis)))
    return np.where(is_new, fill, padded.take(indexes, axis)).astype(values.dtype)


def _join(*blocks: tuple[Ints, int]) -> Ints:
    """Put blocks of indexes end to end. Each comes with its old size."""
    starts = np.cumsum([0, *(size for _, size in blocks)])
    parts = (
        np.where(block == NEW, NEW, block + start) for (block, _), start in zip(blocks, starts, strict=False)
    )
    return np.concatenate([np.zeros(0, np.int64), *parts])


def _same(old: int, new: int) -> tuple[Ints, int]:
    """Return a block that is kept whole, or is new, or is gone."""
    return np.arange(new) if old == new else np.full(new, NEW), old


class WeightMap:
    """Knows which axis of each array runs along the observations or the actions."""

    frames = 0
    """Of the history in the arrays that are carried next."""

    def __init__(
        self, matching: Matching, network: NetworkSettings, goals: tuple[list[bool], list[bool]]
    ) -> None:
        """`goals` says, of the old sensors and of the new, which are goals."""
        self._matching, self._width = matching, network.hidden_units
        self._last_of_auto = re.compile(rf"(critics|target)\.(weights|biases)\.{max(1, network.num_layers)}")
        self._vectors, self._continuous, self._choices = map(self._block, ("vector", CONTINUOUS, BRANCH))
        self._own = self._block("vector", _IMAGE)
        old, new = (ATTENTION_WIDTH * any(p.kind == _ENTITIES for p in side) for side in matching[:2])
        has_kept_entities = any(part.kind == _ENTITIES for part in matching.pairs)
        self._encoded = _join(self._own, _same(old, new) if has_kept_entities else (np.full(new, NEW), old))
        self._encoded_size = self._own[1] + old
        was_goal, is_goal = (
            np.array(
                [own[p.number] for p in side if p.kind in ("vector", _IMAGE) for _ in range(self._size(p))],
                bool,
            )
            for side, own in zip(matching[:2], goals, strict=True)
        )
        self._goals = _take(np.where(was_goal, was_goal.cumsum() - 1, NEW), self._own[0], 0, NEW)[is_goal]

    def _size(self, part: Part) -> int:
        return self._width if part.kind == _IMAGE else part.size

    def _block(self, *kinds: str) -> tuple[Ints, int]:
        """Return where each new value of these kinds was among the old ones. An image has been encoded."""
        matching, starts, size = self._matching, {}, 0
        places = np.full(sum(part.size for part in matching.old) + 1, NEW)  # the last is for NEW itself
        for part in (part for part in matching.old if part.kind in kinds):
            starts[part], size = size, size + self._size(part)
            places[matching.start_of(part) + np.arange(part.size)] = starts[part] + np.arange(part.size)
        blocks = [np.zeros(0, np.int64)]
        for part in (part for part in matching.new if part.kind in kinds):
            if part.kind != _IMAGE:
                blocks.append(places[matching.origins[part]])
            elif before := matching.pairs.get(part):
                blocks.append(starts[before] + np.arange(self._width))
            else:
                blocks.append(np.full(self._width, NEW))
        return np.concatenate(blocks), size

    def carry(self, saved: Mapping[str, Array], fresh: State) -> State:
        """Return `fresh`, the state of an untrained policy or learner, with all that `saved` can give."""
        carried = {}
        # DQN's networks have an output for each choice. SAC's target has the same name, and only values.
        self._has_q_values = not any(name.startswith(("critic", "actor")) for name in fresh)
        for name, values in fresh.items():
            old = saved.get(self._old_name(name))
            if _STARTS_AFRESH.match(name) or not values.size or (old is None and _SENSOR.match(name)):
                new = values
            elif re.search(r"actor\.(mean|log_std|log_std_head|logits)\b", name):
                new = self._actor_head(name, values[:0] if old is None else old)
            elif name in _COUNTS and old is not None:
                indexes, size = self._history() if name == "history.count" else self._vectors
                new = _take(np.broadcast_to(old, size), indexes, 0, values)
            else:
                new = values if old is None else self._fitted(name, old, values)
            if (old is None and not (_MAY_BE_NEW.search(name) or _STARTS_AFRESH.match(name))) or (
                new.shape != values.shape and name not in _COUNTS
            ):
                raise CarryOverError(
                    "Its network would need other layers, as for a first Goal Signal or with an encoder of "
                    "your own. Undo the change, or start afresh under another --run-id."
                )
            carried[name] = new
        return carried

    def _history(self) -> tuple[Ints, int]:
        return _join(*[self._vectors] * self.frames), self.frames * self._vectors[1]

    def _old_name(self, name: str) -> str:
        if not (found := _SENSOR.match(name)):
            return name
        before = self._matching.pairs.get(self._matching.new[int(found[2])])
        return f"{found[1]}{before.number if before else 'new'}{found[3]}"

    def _fitted(self, name: str, old: Array, fresh: Array) -> Array:
        if name.startswith("normalizer."):
            return _take(old, self._vectors[0], 0, fresh)
        if name in ("history.mean", "history.squares"):
            return _take(old, self._history()[0], 0, fresh)
        if found := _SENSOR.match(name):
            return self._of_sensor(self._matching.new[int(found[2])], found[3], old, fresh)
        if name.endswith("self_embedding.layers.0.weight"):
            return _take(old, self._own[0], 1)
        if name.endswith("goal_encoder.layers.0.weight"):
            return _take(old, self._goals, 1)
        if _READS_ENCODED.search(name):
            actions = [self._continuous] * bool(re.search(r"\.(q1|q2)\.|weights|action", name))
            actions += [self._choices] * ("action" in name)
            between = old.shape[1] - self._encoded_size - sum(size for _, size in actions)  # an LSTM's output
            if between < 0:
                return old
            memory = self._history() if self.frames else _same(between, between)
            return _take(old, _join((self._encoded, self._encoded_size), memory, *actions), 1)
        if ".value_heads." in name and (".q" in name or self._has_q_values):
            return self._values_by_choice(old, fresh)
        if self._last_of_auto.fullmatch(name):
            by_head = old.reshape(*old.shape[:2], -1, 1 + self._choices[1])
            advantages = by_head[..., 1:] @ self._choice_weights().T
            return np.concatenate([by_head[..., :1], advantages], axis=3).reshape(fresh.shape)
        return (
            old
            if old.shape == fresh.shape or not name.endswith("log_alpha")
            else np.full_like(fresh, old.mean())
        )

    def _of_sensor(self, part: Part, layer: str, old: Array, fresh: Array) -> Array:
        """Only a sensor's first layer reads its channels, or the values of its entities."""
        indexes, before = self._matching.within(part), self._matching.pairs[part]
        if part.kind == _ENTITIES and layer.endswith("weight"):
            own = _same(old.shape[1] - before.size, fresh.shape[1] - part.size)
            return _take(old, _join(own, (indexes, before.size)), 1)
        if _FIRST_OF_SENSOR.fullmatch(layer):
            return _take(old, indexes, 1)
        if layer == ".dense.weight" and old.shape[1] == before.size * np.prod(
            before.sides
        ):  # no convolutions
            return _take(old.reshape(len(old), before.size, -1), indexes, 1).reshape(len(old), -1)
        return old

    def _choice_weights(self) -> Array:
        """Return [new, old]. A new choice is the mean of its branch's old ones, and so never the best."""
        indexes, size = self._choices
        weights, start = np.equal.outer(indexes, np.arange(size)).astype(np.float32), 0
        for part in (part for part in self._matching.new if part.kind == BRANCH):
            rows, is_new = weights[start : start + part.size], indexes[start : start + part.size] == NEW
            rows[is_new], start = rows.sum(axis=0) / max(1, np.sum(~is_new)), start + part.size
        return weights

    def _values_by_choice(self, old: Array, fresh: Array) -> Array:
        """For each reward signal there is a row for each choice, or with no choices just one."""
        weights = self._choice_weights()
        weights = (
            weights
            if weights.size
            else np.zeros((max(len(weights), 1), max(self._choices[1], 1)), np.float32)
        )
        weights[~weights.any(axis=1)] = 1 / weights.shape[1]
        return (weights @ old.reshape(len(old) // weights.shape[1], weights.shape[1], -1)).reshape(
            fresh.shape
        )

    def _actor_head(self, name: str, old: Array) -> Array:
        """A new continuous action is 0, and a new branch makes its first choice, as Unity does unasked."""
        if "logits" not in name:
            is_spread = name.endswith(("log_std", "log_std_head.bias"))
            return _take(old, self._continuous[0], 0, _FIRST_LOG_STD * is_spread)
        logits, is_behind = self._choice_weights() @ old, self._choices[0] == NEW
        start = 0
        for part in (part for part in self._matching.new if part.kind == BRANCH):
            is_behind[start] &= not is_behind[start : start + part.size].all()
            start += part.size
        return logits - np.float32(_RELUCTANCE) * is_behind if name.endswith("bias") else logits
