"""The Trimtab service: everything with I/O."""
