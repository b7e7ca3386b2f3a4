"""Files that are dropped into a folder, or written there by a logger."""
