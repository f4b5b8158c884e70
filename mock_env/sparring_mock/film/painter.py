"""What draws one game."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

from sparring_bridge import Actions
from sparring_mock.film.canvas import Canvas


class Painter(ABC):
    """Draws the first agent of a `BatchedGame`, from the game's own state."""

    step_seconds: float = 0.1
    """How long one decision is shown."""
    pauses_at_ends = True
    """Whether an episode's last picture stays for a moment."""
    is_smooth = False
    """Whether `paint` can show moments within a decision."""

    def __init__(self, game: Any) -> None:
        self.game = game

    def follow(self, actions: Actions, *, is_first: bool) -> None:  # noqa: B027
        """Take note of a decision that has just been run, drawn or not. `is_first` if it began an episode."""

    @abstractmethod
    def paint(self, canvas: Canvas, moment: float) -> None:
        """Draw the game at this share of the last decision; 1 is its end."""
