"""Gymnasium and PettingZoo, which the `gym` extra installs."""
