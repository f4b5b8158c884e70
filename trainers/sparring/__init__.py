"""Trains Unity ML-Agents agents, in place of `mlagents-learn`."""

from importlib import metadata

__version__ = metadata.version("sparring")
