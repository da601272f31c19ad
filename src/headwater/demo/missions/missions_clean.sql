CREATE TABLE IF NOT EXISTS missions_clean (mission_id INTEGER, team TEXT, status TEXT, mission_date DATE);

DELETE FROM missions_clean;

INSERT INTO missions_clean
SELECT mission_id, TRIM(team), LOWER(status), DATE(started_at)
FROM mission_import
WHERE mission_id IS NOT NULL;
