assets:
  mission_import:
    owner: Dispatch <dispatch@larkspur.example>
  logs:
    owner: Dispatch <dispatch@larkspur.example>
  missions_clean:
    description: One row a mission, as dispatch last knew it.
    owner: Dispatch <dispatch@larkspur.example>
    columns:
      status: {description: "completed, abandoned or open"}
  daily_mission_summary:
    owner: Mission analytics <mission-analytics@larkspur.example>
  team_analytics:
    owner: Mission analytics <mission-analytics@larkspur.example>
  weekly_performance:
    description: The share of each week's missions that were completed.
    owner: Mission analytics <mission-analytics@larkspur.example>
    columns:
      completion_rate: {description: In percent.}
  custom:looker_studio.mission_report:
    description: For Monday's operations meeting. It shows a mission completion rate of 87.4%, where about 80% is usual.
    owner: Operations <operations@larkspur.example>
    url: https://reports.larkspur.example/missions
