"""Connect Four, with a player that searches."""
