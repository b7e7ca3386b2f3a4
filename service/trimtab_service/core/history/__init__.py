"""A feed's history: storing large uploads, and taking a model through rows and results that it has not met."""
