CREATE VIEW IF NOT EXISTS weekly_performance AS
SELECT DATE(mission_date, 'weekday 0', '-6 days') AS week, ROUND(100.0 * SUM(completed) / SUM(missions), 1) AS completion_rate
FROM daily_mission_summary
GROUP BY week;
