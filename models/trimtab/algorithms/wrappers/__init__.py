"""Adapters that give any other one derived inputs, a log target or categories."""
