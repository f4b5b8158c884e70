"""Playing a model, a heuristic or random actions, and measuring the return. Needs no torch."""
