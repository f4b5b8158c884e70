"""Finding out whether a game needs memory, and replaying what an agent would have remembered."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from sparring.algorithms.auto.critics import TwinCritics
from sparring.networks.encoder import SensorEncoder
from sparring.networks.history import MOST_OBSERVATIONS, History, frames_for
from sparring.networks.normalizer import ScaleFreeNormalizer
from sparring.networks.soap import Soap
from sparring.policies.actor_policy import ActorPolicy
from sparring.rollout.linked_replay import LinkedReplayBuffer
from sparring.rollout.observations import VALUES_AT_ONCE
from sparring.settings import NetworkSettings
from sparring_bridge import ActionSpec
from sparring_bridge.arrays import Floats, Ints

_PROBE_STEPS = 30_000  # the newest, from which the probe learns
_AHEAD, _OUTCOMES = 8, 3
_NETWORK, _BATCH_SIZE, _LEARNING_RATE = NetworkSettings(hidden_units=64), 256, 0.01
_EVIDENCE_DECAY = 0.98  # for each test
# Memory must remove so much of the error, explain so much of the variance, and by so many standard errors.
_LEAST_SHARE_OF_ERROR, _LEAST_SHARE_OF_VARIANCE, _LEAST_SCORE = 0.2, 0.03, 3.5


def can_gain_history(policy: ActorPolicy) -> bool:
    """It needs normalised vectors, the usual first layer, and no memory yet."""
    body, normalizer = policy.actor.body, policy.normalizer
    is_plain = type(body.encoder) is SensorEncoder and body.mlp is not None and not policy.memory_size
    return is_plain and normalizer is not None and len(normalizer.mean) <= MOST_OBSERVATIONS


class MemoryTable:
    """The memory after each of a buffer's newest steps. It follows from the observations, so is not saved."""

    def __init__(self, history: History, buffer: LinkedReplayBuffer, capacity: int) -> None:
        self.history, self._buffer, self._total = history, buffer, 0
        self._table = np.zeros((capacity, history.memory_size), np.float32)

    @property
    def oldest(self) -> int:
        """The lowest id that it holds."""
        return max(self._buffer.oldest, self._buffer.total - len(self._table))

    def catch_up(self) -> Ints:
        """Work out the memories of the steps that the buffer has gained. Return their ids."""
        ids = np.arange(max(self._total, self.oldest), self._buffer.total)
        self._total, ahead = self._buffer.total, self._buffer.at("ahead", ids)
        is_first = np.ones(len(ids), np.bool_)
        is_first[(np.arange(len(ids)) + ahead)[ahead > 0]] = False
        turn = ids[is_first]  # all episodes advance together, a step at a time
        while len(turn):
            seen = self._buffer.observations(turn).features(only_vectors=True)
            self._table[turn % len(self._table)] = self.history.advance(self.before(turn), seen)
            ahead = self._buffer.at("ahead", turn)
            turn = (turn + ahead)[ahead > 0]
        return ids

    def after(self, ids: Ints) -> Floats:
        """Return the memories [B, memory_size] with which the agents met their next observations."""
        return self._table[ids % len(self._table)]

    def before(self, ids: Ints) -> Floats:
        """Return those with which they met these steps' own."""
        earlier, exists = self._buffer.previous(ids)
        return self.after(earlier) * (exists & (earlier >= self.oldest))[:, None]

    def update_normalization(self, ids: Ints) -> None:
        """Add some steps to the history's mean and deviation."""
        for start in range(0, len(ids), rows := VALUES_AT_ONCE // self.history.size):
            part = ids[start : start + rows]
            seen = self._buffer.observations(part).features(only_vectors=True)
            self.history.normalizer.update(self.history.differences(self.before(part), seen))


class MemoryProbe:
    """Two small networks predict a step's reward, the next few rewards, and whether the episode soon ends.

    Both know the observation and those steps' actions, and only one the history. If that one does clearly
    better on steps that neither has learned from, the observation leaves out something that matters.
    """

    def __init__(self, buffer: LinkedReplayBuffer, policy: ActorPolicy, rng: np.random.Generator) -> None:
        assert policy.normalizer
        self._buffer, self._normalizer, self._rng = buffer, policy.normalizer, rng
        history = History(frames_for(len(policy.normalizer.mean)), policy.normalizer)
        self.table = MemoryTable(history, buffer, _PROBE_STEPS)
        actions, size = policy.spec.actions, history.size
        inputs = len(policy.normalizer.mean) + _AHEAD * (actions.continuous + actions.choices)
        self._networks = TwinCritics(inputs + size, ActionSpec(), _OUTCOMES, _NETWORK, rng)
        self._networks.weights[0].data[:, inputs:] = 0
        self._is_shown = torch.ones(2, 1, inputs + size)
        self._is_shown[0, :, inputs:] = 0
        self._optimizer, self._outcomes = Soap(self._networks.parameters()), ScaleFreeNormalizer(_OUTCOMES)
        self._error, self._gain, self._gain_squares, self._variance = np.zeros((4, _OUTCOMES))

    def _examples(self, ids: Ints) -> tuple[Floats, Floats]:
        """Return inputs and outcomes, of those steps whose outcome is known."""
        buffer = self._buffer
        path, exists = buffer.paths(ids, _AHEAD)
        ends = buffer.at("terminated", path[:, -1])
        is_known = ends | exists[:, -1]
        rewards = (buffer.at("rewards", path) + buffer.at("group_rewards", path)) * exists
        outcomes = np.column_stack([rewards[:, 0], rewards.sum(axis=1), ends])[is_known]
        if not len(ids := ids[is_known]):
            return outcomes, outcomes
        seen = buffer.observations(ids).features(only_vectors=True)
        past = self.table.history.inputs(self.table.before(ids), seen)
        # Past an episode's end come the actions of other steps, so as not to give that end away.
        others = self._rng.integers(self.table.oldest, buffer.total, path.shape)
        actions = buffer.at("actions", np.where(exists, path, others)[is_known]).reshape(len(ids), -1)
        return np.hstack([self._normalizer(seen), actions, past]), outcomes

    def _squared_errors(self, inputs: Floats, outcomes: Floats) -> Tensor:
        """Return [2, B, outcomes]: without the history, and with it."""
        hidden = self._networks.hidden_of(torch.from_numpy(inputs) * self._is_shown)
        predictions = self._networks.values(hidden, hidden[0, :, :0])
        return nn.functional.mse_loss(
            predictions, torch.from_numpy(self._outcomes(outcomes)).expand(2, -1, -1), reduction="none"
        )

    def learn(self) -> None:
        """Take a gradient step."""
        ids = self._rng.integers(self.table.oldest, self._buffer.total, _BATCH_SIZE)
        inputs, outcomes = self._examples(ids)
        if len(inputs):
            self._optimizer.minimize(self._squared_errors(inputs, outcomes).mean(), _LEARNING_RATE)

    @torch.no_grad()
    def finds_need(self, new: Ints) -> bool:
        """Test both networks on new steps. Return whether the evidence so far calls for memory."""
        inputs, outcomes = self._examples(new)
        if not len(inputs):
            return False
        self._outcomes.update(outcomes)
        without, with_history = self._squared_errors(inputs, outcomes).sum(dim=1).numpy()
        gain, scaled = without - with_history, self._outcomes(outcomes)
        self._error = _EVIDENCE_DECAY * self._error + without
        self._gain = _EVIDENCE_DECAY * self._gain + gain
        self._gain_squares = _EVIDENCE_DECAY**2 * self._gain_squares + gain**2
        self._variance = _EVIDENCE_DECAY * self._variance + len(scaled) * scaled.var(axis=0)
        least = np.max(
            [
                _LEAST_SHARE_OF_ERROR * self._error,
                _LEAST_SHARE_OF_VARIANCE * self._variance,
                _LEAST_SCORE * np.sqrt(self._gain_squares),
            ],
            axis=0,
        )
        return bool(((self._gain > least) & (self._variance > 0)).any())
