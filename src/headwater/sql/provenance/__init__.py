"""Row-level provenance: from the SQL that makes tables to queries for the rows behind one number."""
