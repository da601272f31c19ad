"""Tableau: workbooks, data sources, and the answers of the Metadata API."""
