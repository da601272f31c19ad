"""Judges the values of a table by their metrics: against their own history, and against those of its inputs."""
