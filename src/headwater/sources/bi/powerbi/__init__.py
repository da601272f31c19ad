"""Power BI: semantic models, reports, and the answers of the scanner API."""
