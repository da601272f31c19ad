"""Reads the statements that are not blocks."""
