"""`status`: what is wrong now in the whole estate, as incidents."""
