CREATE TABLE IF NOT EXISTS missions.logs (mission_id INT64, level STRING, minutes FLOAT64);
