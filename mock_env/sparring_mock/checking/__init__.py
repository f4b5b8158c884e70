"""Holding a scene to a game's contract, and a mock to the rules that Unity keeps."""
