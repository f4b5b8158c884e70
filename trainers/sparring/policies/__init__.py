"""Policies: they turn observations into actions, and are what a run saves and exports."""
