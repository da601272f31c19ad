"""Superset: exports, which its API gives too."""
