"""Work that follows the log."""
