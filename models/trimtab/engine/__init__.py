"""Ordered events in; predictions and the next state out."""
