"""The checks. Each reads the evidence, and yields at most one finding for each code."""
