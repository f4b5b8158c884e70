"""Making the trainer of a behavior that the game has just shown."""

from __future__ import annotations

import zlib

import numpy as np
import torch

from sparring.algorithms.auto.timing import CPU, fit_to_machine
from sparring.carry_over.checkpoint import carry_over
from sparring.checkpoints.folder import RunError
from sparring.checkpoints.format import Checkpoint
from sparring.checkpoints.loader import CheckpointLoader
from sparring.networks.devices import choose_device
from sparring.policies.base import Resources
from sparring.run.game_clock import GameClock
from sparring.run.options import RunOptions
from sparring.run.teaching import find_demos, find_teacher
from sparring.run.trainer import BehaviorTrainer, OnUpdate
from sparring.settings import BehaviorSettings
from sparring.settings.support import naming, require_supported
from sparring_bridge import BehaviorSpec, Environment, Tick
from sparring_bridge.arrays import Floats


class TrainerFactory:
    """Finds each behavior's settings and checkpoint, and refuses one that cannot be trained so."""

    def __init__(self, run_options: RunOptions, environment: Environment, loader: CheckpointLoader) -> None:
        self._settings, self._env_spec = run_options.settings, run_options.env_spec
        self._environment, self._loader, self._moves = environment, loader, run_options.moves
        self._learns = not self._settings.checkpoint_settings.inference
        self._device = choose_device(self._settings.torch_settings.device)
        self._threads = torch.get_num_threads()

    def make(self, name: str, tick: Tick, on_update: OnUpdate, clock: GameClock | None) -> BehaviorTrainer:
        """`tick` holds the behavior's first observations. A `clock` stages its updates."""
        specs, learns, loader = self._environment.specs, self._learns, self._loader
        spec, settings = specs[name], self._settings.require_behavior(name, specs)
        with naming(name, settings):
            require_supported(name, settings, spec)
            start = loader.checkpoint_for(name, spec, settings, specs.keys())
            if start is None and not learns:
                raise RunError(f"--inference has no checkpoint to play '{name}' with. Give it an init_path.")
            seen = [steps.observations for key, steps in tick.steps.items() if key.name == name]
            start = self._carried_over(name, start, list(map(np.concatenate, zip(*seen, strict=True))))
            resume = learns and loader.is_resumed(name)
            step = start.step if start and resume else 0
            rng = np.random.default_rng([self._settings.env_settings.seed, zlib.crc32(name.encode()), step])
            teacher = find_teacher(name, spec, settings, self._env_spec.mock, rng) if learns else None
            package, channels_first = self._environment.package, self._env_spec.channels_first
            demos = find_demos(spec, settings, package, channels_first) if learns else {}
            resources = self._fitted(
                spec, settings, Resources(rng, self._device, self._threads, teacher, demos)
            )
            trainer = BehaviorTrainer(
                name, spec, settings, resources, on_update, start, learns=learns, resume=resume, clock=clock
            )
            trainer.is_carried_over = name in loader.carried_over
            for observations in seen:
                trainer.policy.require_suited(observations)
                if learns:
                    trainer.learner.require_suited(observations)
            if learns and (stored := loader.replay_state(name, settings)):
                trainer.learner.load_replay_state(stored)
        trainer.best = loader.best_of(name) if learns else None
        return trainer

    def _fitted(self, spec: BehaviorSpec, settings: BehaviorSettings, lent: Resources) -> Resources:
        """Let `auto` time the machine, but not for a game in process, where a seed must give one result."""
        free_cores = self._threads - self._settings.env_settings.num_envs
        is_over_wire, has_spare = self._environment.package is not None, self._device != CPU or free_cores > 1
        if not (self._learns and settings.trainer_type == "auto" and is_over_wire and has_spare):
            return lent
        return fit_to_machine(spec, settings, lent, may_leave_device=not self._settings.torch_settings.device)

    def _carried_over(self, name: str, start: Checkpoint | None, seen: list[Floats]) -> Checkpoint | None:
        moves = [move for move in self._moves if move.behavior in (None, name)]
        if len(specs := self._environment.specs) > 1 and (vague := [m.text for m in moves if not m.behavior]):
            raise RunError(f"The game has several behaviors. Say which is meant: --moved {name}/{vague[0]}")
        if stray := [move for move in self._moves if move.behavior and not self._loader.has(move.behavior)]:
            raise RunError(f"--moved {stray[0].text}: the earlier run has no behavior '{stray[0].behavior}'.")
        if start is None:
            if moves:
                raise RunError(f"--moved has no effect, since '{name}' starts untrained. Leave it out.")
            return None
        if (carried := carry_over(start, specs[name], seen, moves)) is not start:
            self._loader.carried_over.add(name)
        return carried
