"""The use cases: predict, label, advance, roll back."""
