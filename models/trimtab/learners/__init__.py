"""Base learners: the single models that algorithms combine."""
