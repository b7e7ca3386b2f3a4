"""What about a model needs a person, since when, and who has seen it or been told."""
