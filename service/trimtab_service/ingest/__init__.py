"""Bytes to readings or lab results. It only decodes."""
