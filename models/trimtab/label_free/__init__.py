"""Adapting a classifier when no labels come."""
