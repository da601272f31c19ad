CREATE TABLE IF NOT EXISTS logs (mission_id INTEGER, level TEXT, minutes REAL);
