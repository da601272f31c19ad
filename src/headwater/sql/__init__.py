"""SQL text in, table and column lineage out."""

VERSION = 3
"""Goes up whenever the same SQL would give other lineage. A hub then analyses its events' SQL again."""
