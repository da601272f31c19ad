"""Google's Data Lineage API v1, over REST, as a view on the hub's one graph."""
