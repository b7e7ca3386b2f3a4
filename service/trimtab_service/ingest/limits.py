"""Limits on what is decoded. Those on tags, rows, cells and names are in trimtab.limits."""

MAX_BODY_BYTES = 256 * 2**20
