"""Environment parameters: constants, samplers and curricula."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import SerializeAsAny, ValidationInfo, field_validator, model_serializer

from sparring.settings.document import Table, fault, fold, place_of, placed
from sparring.settings.section import Section, notice
from sparring.settings.values import Amount, Count, Flag, Real, Seed, Words, one_of, read_choice, read_number
from sparring_bridge.side_channel.samplers import Constant, Gaussian, MultiRange, Sampler, Uniform


class SamplerParameters(Section):
    """Base of each sampler's own settings."""

    title = "sampler_parameters"

    seed: Seed = -1

    @abstractmethod
    def sampler(self, seed: int) -> Sampler:
        """Return the sampler, with this seed."""


class ConstantParameters(SamplerParameters):
    """One value."""

    value: Real = 0

    def sampler(self, seed: int) -> Sampler:
        """A constant needs no seed."""
        return Constant(self.value)


class UniformParameters(SamplerParameters):
    """One interval."""

    min_value: Real = 0
    max_value: Real = 1

    @classmethod
    def complete(cls, given: Table, info: ValidationInfo) -> None:
        """Check the order of the bounds."""
        _require_rising(given, given.get("min_value", 0), given.get("max_value", 1))

    def sampler(self, seed: int) -> Sampler:
        """Return a uniform sampler."""
        return Uniform(self.min_value, self.max_value, seed)


class GaussianParameters(SamplerParameters):
    """A normal distribution."""

    mean: Real = 1
    st_dev: Amount = 1

    def sampler(self, seed: int) -> Sampler:
        """Return a Gaussian sampler."""
        return Gaussian(self.mean, self.st_dev, seed)


class MultiRangeParameters(SamplerParameters):
    """Several intervals."""

    intervals: tuple[tuple[Real, Real], ...] = ((0, 1),)

    @field_validator("intervals", mode="before")
    @classmethod
    def _check_pairs(cls, value: Any) -> Any:
        pairs = value if isinstance(value, list) and value else [value]
        for pair in pairs:
            if not isinstance(pair, list) or len(pair) != 2:
                raise fault(
                    value, "write intervals as pairs with decimal points, such as [[1, 2.5], [7, 9]]."
                )
            _require_rising(pair, *pair)
        return value

    def sampler(self, seed: int) -> Sampler:
        """Return a sampler over the intervals."""
        return MultiRange(self.intervals, seed)


def _require_rising(part: object, low: object, high: object) -> None:
    if read_number(low, "the lower bound") > read_number(high, "the upper bound"):
        raise fault(part, f"the lower bound, {low}, is above the upper one, {high}. Swap them.")


_SAMPLERS: dict[str, type[SamplerParameters]] = {
    "constant": ConstantParameters,
    "uniform": UniformParameters,
    "gaussian": GaussianParameters,
    "multirangeuniform": MultiRangeParameters,
}


class ValueSettings(Section):
    """A parameter's value: a number, or a sampler."""

    title = "a sampler"

    sampler_type: Annotated[str, one_of(*_SAMPLERS)]
    sampler_parameters: SerializeAsAny[SamplerParameters]

    @classmethod
    def expand(cls, value: Any, info: ValidationInfo) -> Any:
        """A number is a constant."""
        if isinstance(value, dict):
            return value
        number = {"true": 1, "false": 0}.get(str(value).lower(), value)
        return {"sampler_type": "constant", "sampler_parameters": {"value": number}}

    @classmethod
    def complete(cls, given: Table, info: ValidationInfo) -> None:
        """Read the parameters that the type takes."""
        if "sampler_type" in given and "sampler_parameters" in given:
            kind = _SAMPLERS[read_choice(given["sampler_type"], "sampler_type", tuple(_SAMPLERS))]
            given["sampler_parameters"] = kind.model_validate(
                given["sampler_parameters"], context=info.context
            )


class CompletionCriteria(Section):
    """When a lesson is passed."""

    title, tolerant = "completion_criteria", True

    behavior: Words
    measure: Annotated[str, one_of("reward", "progress", "group_reward", "elo", "stat")] = "reward"
    """ML-Agents has the first two."""
    stat: Words | None = None
    """The name of the game's stat that `measure: stat` reads."""
    min_lesson_length: Count = 0
    signal_smoothing: Flag = True
    threshold: Real = 0
    require_reset: Flag = False

    @classmethod
    def complete(cls, given: Table, info: ValidationInfo) -> None:
        """Check the keys that depend on the measure."""
        if (fold(str(given.get("measure"))) == "stat") != (given.get("stat") is not None):
            raise fault(given, "'measure: stat' and the key 'stat', with that stat's name, go together.")
        threshold = given.get("threshold", 0)
        if (
            fold(str(given.get("measure"))) == "progress"
            and not 0 <= read_number(threshold, "threshold") <= 1
        ):
            raise fault(
                threshold, f"threshold is {threshold}. To measure progress, give a share from 0 to 1."
            )

    @model_serializer(mode="wrap")
    def _keep_official_shape(self, dump: Any) -> Any:
        return {key: value for key, value in dump(self).items() if value is not None}


class Lesson(Section):
    """One stage of a curriculum."""

    title = "a lesson"

    value: ValueSettings
    name: Words
    completion_criteria: CompletionCriteria | None = None


class ParameterSettings(Section):
    """One parameter's lessons. A plain value is a curriculum of one."""

    title = "an environment parameter"

    curriculum: tuple[Lesson, ...]

    @staticmethod
    def named(name: str, value: Any) -> Any:
        """Return the long form of `name: value`."""
        if not name.isascii():
            raise fault(
                name, f"Unity reads parameter names as ASCII, so '{name}' would never arrive. Rename it."
            )
        if value is None:
            raise fault(name, f"{name} has no value. Give it a number, a sampler or a curriculum.")
        if isinstance(value, dict) and not any(fold(key).startswith("sampler") for key in value):
            return value
        return placed(Table(curriculum=[{"value": value, "name": name}]), place_of(name))

    @field_validator("curriculum", mode="wrap")
    @classmethod
    def _check_chain(cls, value: Any, read: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, list) or not value or not all(isinstance(part, dict) for part in value):
            raise fault(value, "curriculum must be a list of lessons, each beginning with '- name:'.")
        lessons: tuple[Lesson, ...] = read(value)
        for lesson, part in zip(lessons[:-1], value, strict=False):
            if lesson.completion_criteria is None:
                raise fault(part, f"the lesson '{lesson.name}' would never end. Give it completion_criteria.")
        if lessons[-1].completion_criteria is not None:
            notice(info, value[-1], "the last lesson never ends, so its completion_criteria have no effect.")
        return lessons


def sampler_seeds(parameters: Mapping[str, ParameterSettings], seed: int) -> dict[tuple[str, int], int]:
    """Return a seed by parameter and lesson: the sampler's own, or else a different one for each."""
    seeds: dict[tuple[str, int], int] = {}
    for name, parameter in parameters.items():
        for index, lesson in enumerate(parameter.curriculum):
            own = lesson.value.sampler_parameters.seed
            seeds[name, index] = (seed + len(seeds)) % 2**31 if own == -1 else own
    return seeds
