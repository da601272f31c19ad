"""Who reads each table and column, by the query history, and what nothing reads."""
