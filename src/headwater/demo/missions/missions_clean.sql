LOAD DATA OVERWRITE TEMP TABLE mission_import (mission_id INT64, team STRING, status STRING, started_at TIMESTAMP)
FROM FILES (format = 'CSV', uris = ['gs://larkspur-drop/mission_raw.csv']);

CREATE OR REPLACE TABLE missions.missions_clean AS
SELECT mission_id, TRIM(team) AS team, LOWER(status) AS status, DATE(started_at) AS mission_date
FROM mission_import
WHERE mission_id IS NOT NULL;
