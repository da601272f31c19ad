"""Reads procedures, functions, packages, their variables and their calls."""
