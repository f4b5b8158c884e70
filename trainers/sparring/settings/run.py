"""A whole config. The fields that have a description are also flags of `sparring learn`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Annotated, Any

import yaml
from pydantic import Field, PrivateAttr, ValidationInfo, field_validator, model_serializer, model_validator

from sparring.settings.behavior import BehaviorSettings
from sparring.settings.document import SettingsError, Table, fault, find, fold, place_of, placed
from sparring.settings.parameters import ParameterSettings
from sparring.settings.section import Section, require_block
from sparring.settings.trainer_types import TRAINER_TYPES, settings_type
from sparring.settings.values import INT32_MAX, Amount, Flag, Seed, Words, read_choice, real, whole
from sparring_bridge.errors import nearest, suggest

MAX_ENVS = 1024
DEFAULT_RUN_IDS = "unnamed", "ppo"
FINDING_CODES = (
    *("constant-observation", "blind-sensor", "observation-scale", "world-coordinates", "hidden-state"),
    *("reward-scale", "rare-reward", "ending-pays", "reward-after-end", "endless-episodes"),
    *("state-not-reset", "shared-reset", "dead-action", "wild-values", "teams", "lesson-stuck"),
    *("updates-too-small", "updates-too-large", "still-improving", "plateau", "time-scale"),
)
_SWITCHES = {"memory", "self_play", "behavioral_cloning"}  # blocks that null turns off
_Limit = Annotated[int, whole(-1, INT32_MAX)]
_Whole = Annotated[int, whole(0, INT32_MAX)]


class EnvSettings(Section):
    """Which game, and how many copies of it."""

    title = "env_settings"

    env_path: Words | None = Field(
        default=None, description="a Unity build to launch, in place of the editor"
    )
    env_args: tuple[Words, ...] | None = Field(
        default=None, description="all that follows is passed to the build"
    )
    base_port: Annotated[int, whole(0, 65535)] = Field(
        default=5005,
        description="the first build's port, or 0 for any free ones; the editor's is 5004 unless given",
    )
    num_envs: Annotated[int, whole(1, MAX_ENVS)] = Field(default=1, description="copies of the build or mock")
    num_areas: Annotated[int, whole(1, INT32_MAX)] = Field(
        default=1, description="training areas in each copy"
    )
    timeout_wait: Amount = Field(default=60, description="seconds of silence after which a build has hung")
    seed: Seed = Field(default=-1, description="for the trainer and the game; -1 draws one")
    max_lifetime_restarts: _Limit = Field(default=10, description="restarts of each build; -1 is no limit")
    restarts_rate_limit_n: _Limit = Field(
        default=1, description="restarts of each build in one period; -1 is no limit"
    )
    restarts_rate_limit_period_s: Amount = Field(default=60, description="that period, in seconds")

    @field_validator("env_args", mode="before")
    @classmethod
    def _require_list(cls, value: Any) -> Any:
        if value is not None and not isinstance(value, list):
            raise fault(value, 'write env_args as a list, such as ["--level", "2"].')
        return value


class EngineSettings(Section):
    """Unity's display and clock."""

    title = "engine_settings"

    width: _Whole = Field(default=84, description="of a build's window")
    height: _Whole = Field(default=84, description="of a build's window")
    quality_level: _Whole = Field(default=5, description="Unity's quality level")
    time_scale: Annotated[float, real(0)] = Field(
        default=20, description="how much faster than real time Unity runs"
    )
    target_frame_rate: _Limit = Field(default=-1, description="-1 is as fast as possible")
    capture_frame_rate: _Whole = Field(
        default=60, description="0, with a time scale of 1, plays in real time"
    )
    no_graphics: Flag = Field(
        default=False, description="run builds with no display; cameras then see nothing"
    )
    no_graphics_monitor: Flag = Field(default=False, description="the same, for all builds but the first")


class CheckpointSettings(Section):
    """Where a run is kept, and what it starts from."""

    title = "checkpoint_settings"

    run_id: Words = Field(
        default="ppo", description="the name of the run's folder; 'unnamed' for Sparring's own trainer types"
    )
    initialize_from: Words | None = Field(
        default=None, description="start from the networks of this other run, or from a NeuralNetwork.txt"
    )
    load_model: Flag = Field(default=False, description="an old name for --resume")
    resume: Flag = Field(default=False, description="carry on with the run of this id")
    force: Flag = Field(default=False, description="replace the run of this id")
    train_model: Flag = Field(default=False, description="an old flag; training is the default")
    inference: Flag = Field(
        default=False, description="play a saved run without learning or writing anything"
    )
    results_dir: Words = Field(default="results", description="the folder that holds the runs")


class TorchSettings(Section):
    """Where the networks run."""

    title, tolerant = "torch_settings", True

    device: Words | None = Field(
        default=None, description="cpu, cuda or cuda:N; by default CUDA if there is one"
    )


def read_codes(value: Any) -> tuple[str, ...]:
    """Read the codes of findings: a list, or one text with commas."""
    words = value if isinstance(value, (list, tuple)) else [value]
    codes = [(word, fold(part).replace("_", "-")) for word in words for part in str(word).split(",")]
    for word, code in codes:
        if code not in FINDING_CODES:
            raise fault(
                word, f"mute has '{code[:60]}', which is no finding's code. {suggest(code, FINDING_CODES)}"
            )
    return tuple(code for _, code in codes)


class RunSettings(Section):
    """Everything that `sparring learn` is told."""

    title = "the top level"

    default_settings: BehaviorSettings | None = None
    behaviors: dict[str, BehaviorSettings] = Field(default_factory=dict)
    env_settings: EnvSettings = Field(default_factory=EnvSettings)
    engine_settings: EngineSettings = Field(default_factory=EngineSettings)
    environment_parameters: dict[str, ParameterSettings] | None = None
    checkpoint_settings: CheckpointSettings = Field(default_factory=CheckpointSettings)
    torch_settings: TorchSettings = Field(default_factory=TorchSettings)
    debug: Flag = False
    mute: tuple[str, ...] = ()
    """The codes of findings that are never reported."""

    _refusals: dict[str, str] = PrivateAttr(default_factory=dict)

    @field_validator("mute", mode="before")
    @classmethod
    def _read_codes(cls, value: Any) -> tuple[str, ...]:
        return read_codes(value)

    @model_serializer(mode="wrap")
    def _as_ml_agents_reads(self, write: Any) -> dict[str, Any]:
        """`mlagents-learn` refuses `mute`, so a run's configuration has it only where it is set."""
        return {key: value for key, value in write(self).items() if key != "mute" or value}

    def changed(self, section: str, **values: Any) -> RunSettings:
        """Return a copy with other values in one section."""
        return self.model_copy(update={section: getattr(self, section).model_copy(update=values)})

    def with_run_id(self, *, has_config: bool) -> RunSettings:
        """Name a run that has no id. It is `ppo` if that is true, or if `mlagents-learn` would call it so."""
        if "run_id" in self.checkpoint_settings.model_fields_set:
            return self
        types = {block.trainer_type for block in self.behavior_blocks().values()}
        is_ppo = types <= ({"ppo", "sac", "poca"} if has_config else {"ppo"})
        return self.changed("checkpoint_settings", run_id=DEFAULT_RUN_IDS[is_ppo])

    def refusing(self, refusals: dict[str, str]) -> RunSettings:
        """Return a copy that refuses these behaviors, each with its message, if the game has them."""
        copy = self.model_copy()
        copy._refusals = refusals
        return copy

    @classmethod
    def complete(cls, given: Table, info: ValidationInfo) -> None:
        """Lay each behavior over the defaults, and expand `name: value` parameters into lessons."""
        behaviors = require_block(given.get("behaviors"), "behaviors")
        for name, block in behaviors.items():
            if fold(name) in BehaviorSettings.model_fields and not isinstance(block, dict):
                raise fault(name, f"{name} stands where a behavior's name should. Indent it below that name.")
            behaviors[name] = require_block(block, f"the behavior '{name}'")
        if not behaviors and given.get("default_settings") is None:  # as mlagents-learn runs with no config
            given["default_settings"] = {}
        if given.get("default_settings") is not None:
            defaults = BehaviorSettings.model_validate(given["default_settings"], context=info.context)
            written, given["default_settings"] = given["default_settings"], defaults
            behaviors.update({name: _inherit(defaults, written, block) for name, block in behaviors.items()})
        given["behaviors"] = behaviors
        if given.get("environment_parameters") is not None:
            parameters = require_block(given["environment_parameters"], "environment_parameters")
            given["environment_parameters"] = {
                k: ParameterSettings.named(k, v) for k, v in parameters.items()
            }

    @model_validator(mode="after")
    def _require_max_steps_for_progress(self) -> RunSettings:
        for name, parameter in (self.environment_parameters or {}).items():
            for criteria in (each.completion_criteria for each in parameter.curriculum[:-1]):
                behavior = self.find_behavior(criteria.behavior) if criteria else None
                if criteria and criteria.measure == "progress" and behavior and not behavior.has_max_steps:
                    raise fault(
                        name,
                        f"a lesson of {name} measures progress, which is the share of max_steps that is "
                        f"done. Give '{criteria.behavior}' a max_steps.",
                    )
        return self

    def as_run_file(self) -> bytes:
        """Return a run's `configuration.yaml`."""
        resolved = self.as_dict()
        resolved["checkpoint_settings"]["force"] = False  # given back as a config, it must not erase its run
        return yaml.safe_dump(resolved, sort_keys=False, encoding="utf-8")

    def as_dict(self) -> dict[str, Any]:
        """Return plain data, in the shape of the official `configuration.yaml`."""
        return self.model_dump(mode="json")

    def behavior_blocks(self) -> dict[str, BehaviorSettings]:
        """Return each behavior's settings by its name, and then any defaults as `default_settings`."""
        defaults = {"default_settings": self.default_settings} if self.default_settings else {}
        return {**self.behaviors, **defaults}

    def find_behavior(self, name: str) -> BehaviorSettings | None:
        """Return a behavior's own settings, or else the defaults."""
        return None if name in self._refusals else self.behaviors.get(name, self.default_settings)

    def fallback_notice(self, name: str, names_in_game: Iterable[str]) -> str | None:
        """Return a warning if a behavior gets `default_settings` while a named block is unused."""
        in_game = set(names_in_game)
        unused = [each for each in self.behaviors if each not in in_game]
        if name in self.behaviors or not self.default_settings or not unused:
            return None
        notice = f"The config has no block for the game's behavior '{name}', which gets default_settings."
        if meant := nearest(name, unused):
            return f"{notice} Was '{meant}' meant for it? The names must match, in letter case too."
        return f"{notice} Unused so far: {', '.join(unused[:5])}{' and more' if unused[5:] else ''}."

    def require_behavior(self, name: str, names_in_game: Iterable[str]) -> BehaviorSettings:
        """Return the settings of a behavior that the game has shown."""
        if settings := self.find_behavior(name):
            return settings
        if name in self._refusals:
            raise SettingsError(f"The game's behavior '{name}' cannot be trained. {self._refusals[name]}")
        meant = nearest(name, self.behaviors)
        hint = f" Was '{meant}' meant for it?" if meant else ""
        raise SettingsError(
            f"The config has no settings for the game's behavior '{name}'.{hint}\n"
            f"  In the game:   {', '.join(names_in_game)}\n"
            f"  In the config: {', '.join(self.behaviors) or 'none'}\n"
            "Make the Behavior Name in Behavior Parameters and the name below 'behaviors:' the same, "
            "or add default_settings."
        )


def _inherit(defaults: BehaviorSettings, written: Any, block: Table) -> Table:
    """Lay a behavior over the defaults, which the config has `written`."""
    if block.keys() >= BehaviorSettings.model_fields.keys():  # written out in full, as in a run's own file
        return block
    named = next(
        (value for key, value in block.items() if fold(key) == "trainer_type"), defaults.trainer_type
    )
    trainer_type = read_choice(named, "trainer_type", TRAINER_TYPES.names())
    inherited = defaults.model_dump(mode="json")
    if trainer_type != defaults.trainer_type:  # what the defaults only took from their own type stays behind
        kind, other = settings_type(trainer_type), type(defaults.hyperparameters)
        shared = defaults.hyperparameters.model_fields_set & kind.model_fields.keys()
        inherited["hyperparameters"] = {key: inherited["hyperparameters"][key] for key in shared}
        for key in kind.network_defaults | other.network_defaults:
            if find(written, ["network_settings", key]) is None:
                del inherited["network_settings"][key]
        for key in kind.behavior_defaults | other.behavior_defaults:
            if find(written, [key]) is None:
                del inherited[key]
        if find(written, ["reward_signals", "extrinsic", "gamma"]) is None:
            inherited["reward_signals"].get("extrinsic", {}).pop("gamma", None)
    return _lay_over(inherited, block)


def _lay_over(below: dict[str, Any], above: dict[str, Any]) -> Table:
    replaced = {fold(key) for key in above}
    merged = placed(
        Table({key: value for key, value in below.items() if key not in replaced}), place_of(above)
    )
    for key, value in above.items():
        under = below.get(fold(key))
        if isinstance(under, dict) and isinstance(value, dict):
            value = _lay_over(under, value)
        elif isinstance(under, dict) and value is None and fold(key) not in _SWITCHES:
            value = under  # an empty block adds nothing
        merged[key] = value
    return merged
