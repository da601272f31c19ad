"""Rewrites valid statements that sqlglot rejects into ones with the same lineage that it accepts."""
