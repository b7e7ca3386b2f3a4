"""A member: a Gaussian process on the last few hundred labels, at all lags."""
