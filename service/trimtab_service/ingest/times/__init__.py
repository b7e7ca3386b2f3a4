"""The cells of a time column, to UTC."""
