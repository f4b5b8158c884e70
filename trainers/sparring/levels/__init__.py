"""Turning a run into easy, medium and hard models."""
