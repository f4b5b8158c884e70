"""Carrying what was learned over to a game whose sensors or actions have changed."""
