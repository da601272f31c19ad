"""Runs every question and every kind of intake at a size and at ten times that size. See `__main__`."""
