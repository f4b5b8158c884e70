"""Neuroevolution: a population of small networks, bred by how well they play. It needs no gradient."""
