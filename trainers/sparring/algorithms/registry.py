"""Finding a trainer type by its name in a config."""

from collections import defaultdict
from types import SimpleNamespace

from sparring.algorithms.base import make_learner, make_policy

TRAINER_TYPES: dict[str, SimpleNamespace] = defaultdict(
    lambda: SimpleNamespace(learner=make_learner, policy=make_policy)
)
