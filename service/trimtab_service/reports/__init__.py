"""What people read of how a model did: the series that charts draw, and the pages that are saved or printed."""
