"""`status`, and the alerts and edits that go with its incidents."""
