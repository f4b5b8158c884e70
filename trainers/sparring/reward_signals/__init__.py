"""Rewards that the trainer makes itself."""
