"""Looker: LookML projects, and the answers of API 4.0."""
