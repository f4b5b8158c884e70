"""Collecting what agents saw and did into trajectories and buffers, as NumPy arrays. Needs no torch."""
