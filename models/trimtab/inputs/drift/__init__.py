"""Whether the inputs are unlike those that the model learned from, and whether its errors have grown."""
