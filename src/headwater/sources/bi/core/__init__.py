"""What all BI tools have in common, and how that becomes events."""
