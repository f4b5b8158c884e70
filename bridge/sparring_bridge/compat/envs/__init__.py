"""Wrappers around a `BaseEnv`. They need the `gym` extra."""
