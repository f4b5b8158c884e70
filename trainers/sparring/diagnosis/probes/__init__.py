"""Experiments that need to choose the actions, so that only `sparring check` can make them."""
