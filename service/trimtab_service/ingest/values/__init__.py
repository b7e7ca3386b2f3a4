"""What one cell says: a number, a quality or a category."""
