"""Probe games that each need one ability of a trainer."""
