"""Names, events, results and the rules of the graph, as pure functions with no I/O."""
