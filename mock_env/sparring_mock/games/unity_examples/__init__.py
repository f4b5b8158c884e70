"""The example scenes of ML-Agents, with the figures of its commit 7a03145. Unity's own models play them."""
