"""Drawing a game as it is played, for `sparring watch`."""
