"""Learned state is a cache: what an earlier release learned is rebuilt from the log, or converted where none is."""
