"""BI tools: one model in `core`, and a folder that fills it for each tool."""
