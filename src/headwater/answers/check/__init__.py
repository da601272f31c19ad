"""`check`: what changed SQL or a manifest would do to the columns that others use."""
