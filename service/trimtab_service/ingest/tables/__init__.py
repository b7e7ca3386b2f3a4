"""The step that applies a layout: a table's cells, to readings."""
