"""The log and its projection. The only code that speaks SQL to the hub's database."""
