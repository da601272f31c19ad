"""Technical metadata of files and databases, as events. No data value is kept."""
