"""Opponents for training: the pool of a config's `self_play`, and the league of `auto`."""
