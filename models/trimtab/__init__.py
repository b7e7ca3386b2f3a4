"""Models that keep learning while a plant drifts."""
