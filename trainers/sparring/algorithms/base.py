"""The interface of a trainer type. The built-in ones and plugins both implement `Learner`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from sparring.algorithms.loading import LayoutError, layout, moved_heads, parts_that_fit
from sparring.algorithms.traits import Traits
from sparring.networks.state import State, load_module, module_state, nest, part_of
from sparring.policies.actor_policy import ActorPolicy
from sparring.policies.base import Decider, Policy, Resources
from sparring.rollout.capacity import step_bytes
from sparring.rollout.episodes import Episodes
from sparring.rollout.features import sensor_columns
from sparring.rollout.trajectories import Trajectories
from sparring.settings import BehaviorSettings
from sparring.settings.hyperparameters import BatchSettings, Hyperparameters
from sparring.settings.trainer_types import TRAINER_TYPES
from sparring_bridge import BehaviorSpec, Environment, Steps
from sparring_bridge.arrays import Array, Floats
from sparring_bridge.core.steps import describe_agent
from sparring_bridge.errors import NonFiniteError

Stages: TypeAlias = Generator[None, None, dict[str, float]]
"""An update that pauses now and then, so that the game can be answered. It returns its stats."""
_EXTENSIONS = "reward_signals", "behavioral_cloning"


class Learner(ABC):
    """A trainer type: it takes trajectories, and updates its policy."""

    settings_type: ClassVar[type[Hyperparameters]]
    """What a config's `hyperparameters` block holds."""
    policy_type: ClassVar[Any] = ActorPolicy
    """A `Policy`. It is also made alone: to export a checkpoint, and for opponents and Ray workers."""
    growing: ClassVar[tuple[str, ...]] = ()
    """The arrays of its state that may have any number of rows."""
    needs_groupmates: ClassVar[bool] = False
    """Whether its trajectories must hold what the other agents of each group saw and did."""
    needs_survivors: ClassVar[bool] = False
    """Whether the trajectory of an agent that its group outlives must end at what a survivor sees."""
    uses_spare_time: ClassVar[bool] = False
    """Whether it learns more while `has_spare_time`. Its stages must then be short."""
    has_spare_time = False
    """Whether a stage fits into the time that Unity takes for a step."""
    needs_terminal_observations = False
    """Whether it looks at the last observation of an episode that terminated. If not, that is not stored."""
    scores_itself: ClassVar[bool] = False
    """Whether it sets `score`, because the returns while it explores say little about its policy."""
    score: float | None = None
    """The policy's mean return, measured since this was last cleared."""
    is_searching = False
    """Whether it has yet to find the game's rewards, so that a flat return does not mean it is done."""
    may_add_memory = True
    """False if the game's package could not run a model that has memory."""
    is_settled = True
    """False while it has results that its policy does not show yet. It then goes on past `max_steps`."""

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        self.spec, self.settings, self.resources = spec, settings, resources
        self.hyperparameters: Any = settings.hyperparameters
        self.policy: Any = self.policy_type(spec, settings, resources)
        self.traits = self.traits_for(spec, settings)
        self.chosen_settings: list[tuple[int, str]] = []
        """What it has chosen by itself, each as a step and a sentence. The run shows and records them."""

    @classmethod
    def traits_for(cls, spec: BehaviorSpec, settings: BehaviorSettings) -> Traits:
        """Return its `traits`. This needs no networks, so that a run can be planned before it starts."""
        config, extrinsic = settings.hyperparameters, settings.reward_signals.get("extrinsic")
        traits = Traits(
            uses_torch=config.uses_torch,
            learning_rate_decays=getattr(config, "learning_rate_schedule", None) == "linear",
            is_extensible=config.is_extensible,
            teacher=getattr(config, "teacher", None),
            uses_rewards=bool(extrinsic and extrinsic.strength),
            searches=bool(settings.reward_signals.keys() - {"extrinsic"} or settings.behavioral_cloning),
        )
        if not isinstance(config, BatchSettings):
            return traits
        held = min(cls.buffer_size_for(spec, settings), settings.max_steps)
        first_update_setting = "buffer_init_steps" if config.replays else "buffer_size"
        return traits._replace(
            rollout_size=None if config.replays else config.buffer_size,
            buffer_bytes=held * step_bytes(spec, settings),
            saves_replay_buffer=getattr(config, "save_replay_buffer", False),
            first_update_steps=getattr(config, first_update_setting, 0),
            first_update_setting=first_update_setting,
            learning_rate=config.learning_rate,
            batch_size=config.batch_size,
        )

    @classmethod
    def buffer_size_for(cls, spec: BehaviorSpec, settings: BehaviorSettings) -> int:
        """Return how many steps it holds."""
        return getattr(settings.hyperparameters, "buffer_size", 0)

    @abstractmethod
    def add_trajectories(self, trajectories: Trajectories) -> None:
        """Keep trajectories that have closed."""

    @property
    @abstractmethod
    def is_ready(self) -> bool:
        """Whether there is enough experience for an update."""

    @abstractmethod
    def update(self, progress: float, stopping: Callable[[], bool]) -> dict[str, float]:
        """Learn, until done or `stopping`, and add 1 to `policy.version`. Return stats by TensorBoard tag.

        `progress` is the share of `max_steps` that is done.
        """

    def stages(self, progress: float, stopping: Callable[[], bool]) -> Stages:
        """Do as `update`, with pauses in which the game goes on. From the first, the policy must be final."""
        yield from ()
        return self.update(progress, stopping)

    def forget_experience(self) -> None:  # noqa: B027
        """Stop learning from the steps so far, since the game has changed. The networks stay.

        Never called during an update.
        """

    def set_competing(self, *, is_cycling: bool) -> None:  # noqa: B027
        """Hear that it plays in a league, and whether that `is_cycling`. Never called during an update."""

    def saved_parts(self) -> Mapping[str, Any]:
        """Return, by name, what a checkpoint must hold besides the policy.

        Each is a torch module, or has `state` and `load_state` as `Adam` does.
        """
        return {}

    def state(self) -> State:
        """Return a copy of all that learning needs, apart from the policy's own state."""
        parts = self.saved_parts().items()
        return nest(
            **{k: module_state(part) if isinstance(part, nn.Module) else part.state() for k, part in parts}
        )

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""
        for name, part in self.saved_parts().items():
            if isinstance(part, nn.Module):
                load_module(part, part_of(state, name))
            else:
                part.load_state(part_of(state, name))

    def load_checkpoint(self, state: Mapping[str, Array], settings: BehaviorSettings, step: int) -> None:
        """Take the `state` of a learner that had trained for so many steps, under these settings.

        Reward signals and cloning may have changed since. Any other misfit raises `LayoutError`.
        """
        self.fit_to_policy()
        state = self.completed(state, step)
        own, heads = self.state(), (self.value_heads(settings), self.value_heads(self.settings))
        if any(getattr(settings, key) != getattr(self.settings, key) for key in _EXTENSIONS):
            axes = self.value_head_axes()
            moved = {key: moved_heads(state[key], own[key], *heads, axes[key]) for key in axes.keys() & state}
            state = parts_that_fit({**state, **moved}, own, self.growing)
        if layout(state, self.growing) != layout(own, self.growing):
            raise LayoutError
        self.load_state(state)

    def fit_to_policy(self) -> None:  # noqa: B027
        """Follow a policy that has grown, by its `take_shape`."""

    def completed(self, state: Mapping[str, Array], step: int) -> Mapping[str, Array]:
        """Return a saved `state`, with whatever an earlier format lacks and the step can tell."""
        return state

    @staticmethod
    def value_heads(settings: BehaviorSettings) -> list[str]:
        """Name its critics' outputs, in their order."""
        return sorted(settings.reward_signals)

    def value_head_axes(self) -> dict[str, int]:
        """Return the arrays of its state that have a block for each value head, and along which axis."""
        return {key: 0 for key in self.state() if ".value_heads." in key}

    @property
    def exploration_policy(self) -> Decider:
        """What acts while it learns."""
        return self.policy.exploration_policy

    def unlike_the_model(
        self, steps: Steps, outputs: Mapping[str, Array], ended: Sequence[Episodes]
    ) -> Collection[int]:
        """Follow each message. Return the serials of ended episodes that say nothing of the model's score."""
        return ()

    def require_suited(self, observations: Sequence[Floats]) -> None:  # noqa: B027
        """Raise `UnsuitedError` if a game's first observations show that it cannot be trained so."""

    def set_progress(self, progress: float) -> None:  # noqa: B027
        """Follow a schedule, given the share of `max_steps`. Called at the start, and whenever that grows."""

    def control_environment(self, environment: Environment, *, is_alone: bool) -> None:  # noqa: B027
        """Reset the game or set a parameter, after a message. Unless `is_alone`, other behaviors play too."""

    def replay_state(self) -> State | None:
        """Return any replay buffer that is to be saved. It is too large for every checkpoint."""
        return None

    def load_replay_state(self, state: Mapping[str, Array]) -> None:  # noqa: B027
        """Take what `replay_state` returned."""


def make_learner(spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> Learner:
    """Return a new learner of the settings' trainer type."""
    return TRAINER_TYPES.load(settings.trainer_type)(spec, settings, resources)


def make_policy(spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> Policy:
    """Return a new policy of the settings' trainer type, with no learner."""
    return TRAINER_TYPES.load(settings.trainer_type).policy_type(spec, settings, resources)


def traits_of(spec: BehaviorSpec, settings: BehaviorSettings) -> Traits:
    """Return the traits that a learner of these settings would have."""
    return TRAINER_TYPES.load(settings.trainer_type).traits_for(spec, settings)


def finish(stages: Stages) -> dict[str, float]:
    """Run an update to its end, and return its stats."""
    while True:
        try:
            next(stages)
        except StopIteration as end:
            return end.value


def mean_stats(steps: Sequence[Mapping[str, Tensor]]) -> dict[str, float]:
    """Average each gradient step's stats. They are read back only now, since that makes a GPU wait."""
    return {
        tag: torch.cat([each[tag].flatten() for each in steps]).mean().item()
        for tag in (steps[0] if steps else ())
    }


def non_finite_error(trajectories: Trajectories, spec: BehaviorSpec) -> NonFiniteError:
    """Return a failed update's error, which names the usual causes: a large observation or reward."""
    chunks = (np.abs(chunk.features()) for chunk in trajectories.observations.chunks())
    peaks = np.hstack(
        [[each[:, part].max(axis=1, initial=0) for part in sensor_columns(spec)] for each in chunks]
    )
    (sensor, row), paid = np.unravel_index(peaks.argmax(), peaks.shape), np.abs(trajectories.rewards).argmax()
    observer, earner = (describe_agent(int(trajectories.ids[each])) for each in (row, paid))
    return NonFiniteError(
        f"an update made the networks NaN or infinite (the largest observation was {peaks.max():.3g}, from "
        f"{observer} at sensor {sensor}, {spec.sensors[sensor]}; the largest reward was "
        f"{trajectories.rewards[paid]:.3g}, to {earner})"
    )
