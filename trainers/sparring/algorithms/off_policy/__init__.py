"""Trainer types that learn from a replay buffer: SAC, DQN and DAgger."""
