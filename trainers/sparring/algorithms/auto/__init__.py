"""The trainer type that needs no settings."""
