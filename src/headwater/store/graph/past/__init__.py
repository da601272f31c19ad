"""Reads the past at a cost that does not grow with the length of history."""
