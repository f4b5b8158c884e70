"""Reading and writing checkpoints, ours and those of `mlagents-learn`, and where a run keeps them."""
