"""What is kept of a stream of steps and actions. None of it grows with the length of a run."""
