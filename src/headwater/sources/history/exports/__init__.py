"""Reads the rows of an exported history, in any format and any order."""
