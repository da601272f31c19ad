"""`explain`: how one number is made, and whether the tables behind it still agree with their SQL."""
