"""A block to be pushed to a goal, after the PushBlock example of Unity ML-Agents."""
