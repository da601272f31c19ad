"""What one statement says: its shape without literals, its tag, and what it reads and writes."""
