"""Dataplex fully qualified names (FQNs), and the many spellings that lead to one."""
