"""The hub's questions as read-only tools of the Model Context Protocol."""
