"""Follows a condition on a result back to a condition on each table that it is made from."""
