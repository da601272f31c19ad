"""Dataform: its files are compiled to the graph that `dataform compile --json` prints, and that graph is read."""
