"""The dashboard's scripts and styles."""
