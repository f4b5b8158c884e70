"""Trainer types that learn from a fresh rollout and then discard it: PPO and MA-POCA."""
