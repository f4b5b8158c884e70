"""Learning decisions from recorded play, with no game running."""
