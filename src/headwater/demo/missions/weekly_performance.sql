CREATE OR REPLACE VIEW missions.weekly_performance AS
SELECT DATE_TRUNC(mission_date, WEEK) AS week, ROUND(100 * SUM(completed) / SUM(missions), 1) AS completion_rate
FROM missions.daily_mission_summary
GROUP BY week;
