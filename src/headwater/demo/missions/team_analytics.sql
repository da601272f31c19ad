CREATE OR REPLACE VIEW missions.team_analytics AS
SELECT * EXCEPT (minutes), minutes / missions AS minutes_per_mission
FROM missions.daily_mission_summary;
