"""SQL tables and queries, and the snapshot cache."""
