"""Drives the engine over a table, and compares the results."""
