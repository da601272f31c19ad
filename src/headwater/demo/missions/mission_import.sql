CREATE TABLE IF NOT EXISTS mission_import (mission_id INTEGER, team TEXT, status TEXT, started_at TEXT);
