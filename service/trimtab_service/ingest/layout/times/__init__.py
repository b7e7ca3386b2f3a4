"""Every guess about which column or key holds a time."""
