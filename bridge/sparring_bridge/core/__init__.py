"""The types that every part shares: specs, steps, actions and the environment interface."""
