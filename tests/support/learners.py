"""Learners with no run around them, and runs that are judged by playing their model."""

import numpy as np
import torch

from sparring.algorithms import base
from sparring.policies.base import Resources
from sparring.rollout.observations import Observations, ObservationStore
from sparring.rollout.trajectories import TrajectoryBuffer
from sparring.settings import BehaviorSettings
from sparring_bridge import Actions, ActionSpec, BehaviorSpec, SensorSpec, Steps
from tests.support.commands import sets, sparring

ONE_OF_EACH = BehaviorSpec((SensorSpec("x", (1,)),), ActionSpec(1, (2,)))


def learner_for(spec, device="cpu", demos=None, teacher=None, **settings):
    resources = Resources(np.random.default_rng(0), torch.device(device), teacher=teacher, demos=demos or {})
    return base.make_learner(spec, BehaviorSettings.model_validate(settings), resources)


def make_learner(
    trainer_type, actions, inputs=2, *, device="cpu", teacher=None, network=None, **hyperparameters
):
    settings = {"trainer_type": trainer_type, "hyperparameters": hyperparameters, "network_settings": network}
    return learner_for(
        BehaviorSpec((SensorSpec("x", (inputs,)),), actions), device, teacher=teacher, **settings
    )


def message(ids, seen, **columns):
    steps = Steps.asking(np.array(ids), [np.array(seen, np.float32)[:, None]], 2)
    for name, values in columns.items():
        getattr(steps, name)[:] = values
    return steps


def learner_after(messages, device="cpu", capacity=None, horizon=2, gamma=0.5, **more):
    """Return a learner of `auto` whose replay buffer holds these messages."""
    own = {"hyperparameters": {"buffer_size": capacity}, "reward_signals": {"extrinsic": {"gamma": gamma}}}
    learner = learner_for(ONE_OF_EACH, device, trainer_type="auto", time_horizon=horizon, **own, **more)
    buffer = TrajectoryBuffer(ONE_OF_EACH, horizon, with_survivors=True)
    for steps in messages:
        actions = Actions.zeros(steps.decision_count, ONE_OF_EACH.actions)
        memory = np.zeros((steps.decision_count, learner.policy.memory_size), np.float32)
        for trajectories in buffer.add(steps, actions, {**actions._asdict(), "memory": memory})[0]:
            learner.replay_buffer.add_trajectories(trajectories)
    return learner


def stored(spec, observations):
    """An array for each sensor, as a learner gets them."""
    store = ObservationStore(spec)
    rows = store.append([np.asarray(values, np.float32) for values in observations])
    return Observations(store.pages, rows)


def played_return(model, game, *options, episodes=100):
    where = f"--mock={game}", *(f"--option={option}" for option in options)
    flags = "--deterministic", "--seed=2", f"--episodes={episodes}", "--json"
    return sparring("eval", model, *where, *flags).json["mean_return"]


def trained_return(game, *options, config="default", episodes=100, **settings):
    where = f"--mock={game}", *(f"--option={option}" for option in options)
    result = sparring("learn", config, *where, "--seed=1", "--force", "--json", *sets(**settings)).json
    (behavior,) = result["behaviors"].values()
    return played_return(behavior["model"], game, *options, episodes=episodes)
