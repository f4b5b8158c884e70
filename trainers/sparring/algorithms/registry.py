"""Finding a trainer type by its name in a config."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from sparring.algorithms.base import Learner
from sparring.algorithms.genetic.learner import Genetic
from sparring.algorithms.genetic.policy import GenomePolicy
from sparring.algorithms.off_policy.dagger import Dagger
from sparring.algorithms.off_policy.dqn import Dqn, QNetworkPolicy
from sparring.algorithms.off_policy.sac import Sac
from sparring.algorithms.on_policy.poca import Poca
from sparring.algorithms.on_policy.ppo import Ppo
from sparring.algorithms.q_table import QTable, TablePolicy
from sparring.policies.actor_policy import ActorPolicy
from sparring.policies.base import Policy, Resources
from sparring.settings import BehaviorSettings
from sparring_bridge import BehaviorSpec


class TrainerType(NamedTuple):
    """How to make a policy alone, and a learner with its policy."""

    policy: Callable[[BehaviorSpec, BehaviorSettings, Resources], Policy]
    learner: Callable[[BehaviorSpec, BehaviorSettings, Resources], Learner]


TRAINER_TYPES = {
    "ppo": TrainerType(ActorPolicy, Ppo),
    "sac": TrainerType(ActorPolicy, Sac),
    "poca": TrainerType(ActorPolicy, Poca),
    "dqn": TrainerType(QNetworkPolicy, Dqn),
    "q_table": TrainerType(TablePolicy, QTable),
    "genetic": TrainerType(GenomePolicy, Genetic),
    "taught": TrainerType(ActorPolicy, Dagger),
}
