"""Lineage from running Python code. Importing this package patches nothing."""
