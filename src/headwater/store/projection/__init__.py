"""Keeps the projection equal to what the rules make of the whole log."""
