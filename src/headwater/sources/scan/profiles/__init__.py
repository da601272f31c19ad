"""Measures the values of tables and files where they lie. Only aggregates are sent to the hub."""
