"""Adaptive algorithms: a state and its mechanisms each."""
