"""One self-contained HTML page about some runs, ours or those of `mlagents-learn`."""
