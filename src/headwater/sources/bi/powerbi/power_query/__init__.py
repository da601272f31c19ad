"""Power Query, whose language is M."""
