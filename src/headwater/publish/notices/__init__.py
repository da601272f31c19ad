"""Tells owners of changes and incidents. It runs in the caller, and sends only where the caller's settings say."""
