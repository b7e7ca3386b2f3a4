"""What a plant asks of a model: why it moved, what comes next, and what if."""
