"""The checks. Each reads the evidence, and yields at most one symptom for each code."""
