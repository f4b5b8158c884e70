"""The one way in which a feature follows a run."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

if TYPE_CHECKING:  # these load torch, and a program may define its callbacks before it needs that
    from sparring.metrics.matches import Ended
    from sparring.rollout.episodes import Episodes
    from sparring.run.loop import Training
    from sparring.run.summary import Summary
    from sparring.run.trainer import BehaviorTrainer
    from sparring_bridge import Actions, Steps, Tick

Change: TypeAlias = Literal["lesson", "edit"]


class Callback:
    """Override the methods that you need. Those from `on_message` to `on_step` come for each message."""

    run: Training
    """Set before `on_start`."""

    def on_start(self) -> None:
        """The game has been started, and has yet to send anything."""

    def on_behaviors(self, trainers: Sequence[BehaviorTrainer]) -> None:
        """The game has shown these behaviors for the first time."""

    def on_message(self, tick: Tick) -> None:
        """The game has sent something, and is waiting for its actions."""

    def on_steps(self, trainer: BehaviorTrainer, steps: Steps, actions: Actions) -> None:
        """A behavior has recorded these entries, and the actions that answered those that asked."""

    def on_episodes(self, trainer: BehaviorTrainer, episodes: Episodes) -> None:
        """Those entries ended these episodes. An opponent's under self-play are not among them."""

    def on_step(self, ended: Ended) -> None:
        """All of the message is recorded, and any update comes next. Also called while the game is silent."""

    def on_update(self, trainer: BehaviorTrainer, stats: Mapping[str, float]) -> None:
        """A behavior's networks have been updated. `stats` are by TensorBoard tag."""

    def on_summary(self, trainer: BehaviorTrainer, summary: Summary) -> None:
        """`summary_freq` steps have passed. What is added to the summary now is still logged."""

    def on_game_change(self, trainer: BehaviorTrainer, change: Change) -> None:
        """A new lesson has begun, or the game was found to be edited. The score has started afresh."""

    def on_end(self, error: BaseException | None) -> None:
        """The run is over, through this `error` if there is one. Called whatever another callback raises."""


class CallbackList(Callback):
    """Calls several callbacks in order, and only for the methods that they override."""

    def __init__(self, callbacks: Sequence[Callback], run: Training) -> None:
        self._callbacks = callbacks
        for callback in callbacks:
            callback.run = run
        for name in (name for name in vars(Callback) if name.startswith("on_") and name != "on_end"):
            methods = [getattr(callback, name) for callback in callbacks]
            unchanged = getattr(Callback, name)
            setattr(
                self, name, _in_turn([m for m in methods if getattr(m, "__func__", None) is not unchanged])
            )

    def on_end(self, error: BaseException | None) -> None:
        """Tell each of the latest error, which may be that of a callback before it."""
        with contextlib.ExitStack() as stack:
            for callback in reversed(self._callbacks):
                stack.push(lambda _, later, __, end=callback.on_end: end(later or error))  # type: ignore[misc]


def _in_turn(methods: Sequence[Callable[..., None]]) -> Callable[..., None]:
    def call(*arguments: Any) -> None:
        for method in methods:
            method(*arguments)

    return call
