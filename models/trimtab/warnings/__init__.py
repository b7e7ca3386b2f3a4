"""The kinds of warning, and when each opens and closes."""
