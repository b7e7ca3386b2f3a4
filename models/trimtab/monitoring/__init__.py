"""Input drift, error windows and prediction intervals."""
