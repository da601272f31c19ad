"""SQL files, and what every source that analyses SQL shares."""
