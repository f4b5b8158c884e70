"""The features of a run. Each is a `Callback`, and none imports another."""
