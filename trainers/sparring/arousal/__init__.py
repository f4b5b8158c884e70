"""Fitting arousal models to labelled clips, judging them, and tracing a recording."""
