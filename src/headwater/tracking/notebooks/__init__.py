"""Notebooks: their files, their cells, and running one with IPython."""
