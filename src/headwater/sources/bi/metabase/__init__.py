"""Metabase: the answers of its API, and serialization exports."""
