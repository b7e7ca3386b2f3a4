"""The doors that advance models in the background."""
