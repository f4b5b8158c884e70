"""Taking over runs of `mlagents-learn`."""
