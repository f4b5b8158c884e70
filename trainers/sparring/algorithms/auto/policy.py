"""The policy of `auto`, and the noisier way in which it plays while it learns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from sparring.algorithms.auto.trials import Play
from sparring.export.graph import ActionNodes, Graph
from sparring.networks.history import History
from sparring.networks.normalizer import ScaleFreeNormalizer
from sparring.networks.state import State, part_of
from sparring.policies.actor_policy import ActorPolicy
from sparring.policies.base import Decider, Decision, Resources
from sparring.rollout.features import join_sensors
from sparring.settings import BehaviorSettings
from sparring_bridge import BehaviorSpec, Steps
from sparring_bridge.arrays import Array, Bools, Floats
from sparring_bridge.core.memories import Memories
from sparring_bridge.core.steps import Agents

TEMPERATURE = 0.25
PLAY = "play"
"""The output that has the `Play` of each episode that a decision begins."""
_FIRST_LOG_STD = -0.5


class AutoPolicy(ActorPolicy):
    """Plays, and is exported, calmly: continuous actions have no noise, and choices a quarter of theirs.

    That little still frees an agent from a loop. All of the noise stays where it pays: under a config's
    `self_play`, in a league that cycles, and where noisy episodes earn clearly more than calm ones.
    """

    normalizer_type = ScaleFreeNormalizer

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        super().__init__(spec, settings, resources)
        self.mixes = settings.self_play is not None
        if self.actor.log_std_head:
            self.actor.log_std_head.bias.data += _FIRST_LOG_STD
        self.history: History | None = None
        self.noise_correlation = 0.0
        """Between an agent's noise at one decision and at the next, while it explores."""
        self.calm_share = 0.0
        """Of the episodes that begin while it explores."""

    @property
    def mixes(self) -> bool:
        """Whether it plays, and is exported, with all of its noise."""
        return self.actor.temperature == 1

    @mixes.setter
    def mixes(self, value: bool) -> None:
        self.actor.temperature, self._is_smooth = 1 if value else TEMPERATURE, not value

    def set_deterministic(self, is_deterministic: bool) -> None:
        """Otherwise it has all of its noise."""
        self.samples, self.mixes = not is_deterministic, True

    @cached_property
    def exploration_policy(self) -> Decider:
        """What acts while it learns."""
        return CorrelatedExploration(self, self._rng)

    def set_history(self, history: History | None) -> None:
        """Give the actor these inputs too. They have no effect at first."""
        self.history, self.memory_size = history, history.memory_size if history else 0
        self._memories = Memories(self.memory_size)
        self.actor.body.set_appended_inputs(history.size if history else 0)
        vars(self).pop("_numpy_actor", None)

    def take_shape(self, state: Mapping[str, Array]) -> None:
        """Gain or lose a history."""
        frames = int(state["history.frames"][0]) if "history.frames" in state else 0
        if self.normalizer and frames != (self.history.frames if self.history else 0):
            self.set_history(History(frames, self.normalizer) if frames else None)

    def inputs_from(self, features: Floats, memory: Floats | None) -> Floats:
        """Append what any history gives."""
        if self.history is None or memory is None:
            return self.normalize(features)
        return np.hstack([self.normalize(features), self.history.inputs(memory, features)])

    def _step(self, features: Floats, memory: Floats | None) -> tuple[Floats, Floats | None]:
        following = self.history.advance(memory, features) if self.history and memory is not None else memory
        return self.inputs_from(features, memory), following

    def act(self, steps: Steps) -> Decision:
        """Answer as the model would."""
        normal, gumbel = self.draw_noise(steps.decision_count)
        return self.act_with(steps, self.model_noise(normal), gumbel)

    def model_noise(self, normal: Floats) -> Floats:
        """Return as much of the continuous actions' noise as the model has."""
        return np.zeros_like(normal) if self._is_smooth else normal

    def explain(self, observations: Sequence[Floats], allowed: Bools, noise: Floats) -> tuple[Floats, Floats]:
        """Return continuous actions for this noise, and the probability of each choice."""
        return super().explain(observations, allowed, self.model_noise(noise))

    def typical_observations(self, count: int, rng: np.random.Generator) -> Sequence[Floats]:
        """A history's memory is made of such observations."""
        observations = list(super().typical_observations(count, rng))
        if self.history:
            observations[-1][:] = 0
            for _ in range(self.history.frames):
                earlier = join_sensors(super().typical_observations(count, rng)[:-1])
                observations[-1] = self.history.advance(observations[-1], earlier)
        return observations

    def export(self, graph: Graph, vectors: str, masks: str) -> ActionNodes:
        """Add the normalizer, any history and the actor."""
        memory, samples = "", self.samples and not self._is_smooth
        if self.history:
            graph.appended_inputs, memory = self.history.export(graph, vectors)
        nodes = self.actor.export(graph, self.export_normalize(graph, vectors), masks, samples=samples)
        if nodes.greedy and self.samples and not samples:
            nodes = nodes._replace(sampled=graph.copy(nodes.greedy))
        return nodes._replace(memory=nodes.memory or memory)

    def weights(self) -> dict[str, State]:
        """Return the actor's, what its noise goes by, and the scale of any history."""
        noise = {
            "correlation": np.array([self.noise_correlation], float),
            "calm_share": np.array([self.calm_share], float),
            "mixes": np.array([self.mixes]),
            "is_smooth": np.array([self._is_smooth]),
        }
        history = self.history and {
            "frames": np.array([self.history.frames], np.int64),
            **self.history.normalizer.state(),
        }
        return {**super().weights(), "noise": noise, "history": history or {}}

    def load_weights(self, state: Mapping[str, Array]) -> None:
        """Take what `weights` returned."""
        self.take_shape(state)
        super().load_weights(state)
        self.noise_correlation = float(state["noise.correlation"][0])
        self.calm_share = float(state["noise.calm_share"][0])
        self.mixes, self._is_smooth = bool(state["noise.mixes"][0]), bool(state["noise.is_smooth"][0])
        if self.history:
            self.history.normalizer.load_state(part_of(state, "history"))


class CorrelatedExploration(Decider):
    """Lets noise last for several decisions. Noise that is drawn afresh for each jitters on the spot.

    Some episodes are played calmly instead, since only those show what a calm model scores.
    """

    def __init__(self, policy: AutoPolicy, rng: np.random.Generator) -> None:
        self.policy, self.spec, self._rng = policy, policy.spec, rng
        self._noises = Memories(
            self.spec.actions.continuous + self.spec.actions.choices + 1
        )  # and the `Play`
        self._calm_owed = 0.0

    def respond(self, steps: Steps) -> Decision:
        """Answer the agents that ask."""
        policy, correlation = self.policy, self.policy.noise_correlation
        before = self._noises.recall(steps)
        if not steps.decision_count:
            return policy.respond(steps)
        if policy.normalizer and not policy.normalizer.count:  # unscaled values could pin the first actions
            steps = steps._replace(observations=tuple(map(np.zeros_like, steps.observations)))
        normal, gumbel = policy.draw_noise(steps.decision_count)
        plays, begun = before[:, -1:], np.zeros(len(before), np.int8)
        if correlation:
            kept = np.float32(correlation) * ((plays != 0) & (plays != Play.CALM))
            normal = kept * before[:, : normal.shape[1]] + np.sqrt(1 - kept**2) * normal
            gumbel = np.where(self._rng.random(kept.shape) < kept, before[:, normal.shape[1] : -1], gumbel)
        if np.count_nonzero(is_new := plays[:, 0] == 0):
            plays[is_new, 0] = begun[is_new] = self._draw_plays(steps.group_ids[~steps.done][is_new])
        self._noises.keep(steps, np.hstack([normal, gumbel, plays]))
        is_calm, scale = plays == Play.CALM, np.float32(1 / policy.actor.temperature)
        decision = policy.act_with(
            steps,
            ~is_calm * scale * normal,
            np.where(is_calm, np.float32(TEMPERATURE) * scale, scale) * gumbel,
        )
        decision.outputs[PLAY] = begun
        return decision

    def _draw_plays(self, groups: Array) -> Array:
        """Members of a group who begin together play alike, since they share a return."""
        if not self.policy.calm_share:
            return np.full(len(groups), Play.UNTRIED)
        teams, members = np.unique(np.where(groups, groups, -1 - np.arange(len(groups))), return_inverse=True)
        calm, self._calm_owed = divmod(self._calm_owed + self.policy.calm_share * len(teams), 1)
        return np.where(self._rng.permutation(len(teams)) < calm, Play.CALM, Play.NOISY)[members]

    def abandon(self, agents: Agents) -> None:
        """Forget the open episodes of these agents."""
        self._noises.forget(agents)
        self.policy.abandon(agents)
