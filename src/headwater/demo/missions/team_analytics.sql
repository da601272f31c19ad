CREATE VIEW IF NOT EXISTS team_analytics AS
SELECT mission_date, team, missions, completed, minutes / missions AS minutes_per_mission
FROM daily_mission_summary;
