CREATE TABLE IF NOT EXISTS daily_mission_summary (
  mission_date DATE, team TEXT, missions INTEGER, completed INTEGER, minutes REAL
);

DELETE FROM daily_mission_summary;

INSERT INTO daily_mission_summary
WITH effort AS (
  SELECT mission_id, SUM(minutes) AS minutes FROM logs WHERE level != 'DEBUG' GROUP BY mission_id
)
SELECT mission_date, team, COUNT(m.mission_id), SUM(status = 'completed'), SUM(minutes)
FROM missions_clean AS m
LEFT JOIN effort USING (mission_id)
GROUP BY mission_date, team;
