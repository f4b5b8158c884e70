"""Noticing that the user has edited the game, by comparing its steps before and after a break."""
