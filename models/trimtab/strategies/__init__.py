"""Strategies: which mechanism to deploy after each batch."""
