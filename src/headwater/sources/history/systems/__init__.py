"""One adapter for each system: how its rows become executions, and how they are fetched."""
