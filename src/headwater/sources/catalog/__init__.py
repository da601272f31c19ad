"""Edits of the catalog in bulk, from a YAML file or a spreadsheet."""
