"""Readings to rows: the grid, wrong clocks and screening."""
