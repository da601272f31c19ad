"""SQL text in, table and column lineage out."""
