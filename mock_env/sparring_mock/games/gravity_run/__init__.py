"""Matéo Erbisti's Gravity Run: a runner flips between floor and ceiling to miss blocks of the other colour.

Lengths are Unity units, and y is up.
"""
