"""Telling users why an agent does not learn.

`evidence` gathers bounded statistics from a behavior's steps and actions, `checks` reads findings from them,
and `probes` holds the experiments that only `sparring check` can make.
"""
