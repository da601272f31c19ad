CREATE OR REPLACE TABLE missions.daily_mission_summary AS
WITH effort AS (
  SELECT mission_id, SUM(minutes) AS minutes FROM missions.logs WHERE level != 'DEBUG' GROUP BY mission_id
)
SELECT mission_date, team, COUNT(m.mission_id) AS missions, COUNTIF(status = 'completed') AS completed, SUM(minutes) AS minutes
FROM missions.missions_clean AS m
LEFT JOIN effort USING (mission_id)
GROUP BY mission_date, team;
