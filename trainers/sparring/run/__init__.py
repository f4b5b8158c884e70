"""A training run: its loop, its folder, and what the user sees of it."""
