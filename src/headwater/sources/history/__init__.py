"""Query history: from the statements that a warehouse ran to runs, lineage and use."""
