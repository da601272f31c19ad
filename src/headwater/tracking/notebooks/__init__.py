"""Notebooks: running one from its file, and tracking one in a live kernel."""
