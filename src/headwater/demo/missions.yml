assets:
  mission_import:
    owner: &dispatch Dispatch <dispatch@larkspur.example>
  logs:
    owner: *dispatch
  missions_clean:
    owner: *dispatch
    description: One row a mission, as dispatch last knew it.
    columns:
      status: {description: "completed, abandoned or open"}
  daily_mission_summary:
    owner: &analytics Mission analytics <mission-analytics@larkspur.example>
  team_analytics:
    owner: *analytics
  weekly_performance:
    owner: *analytics
    description: The share of each week's missions that were completed.
    columns:
      completion_rate: {description: In percent.}
  custom:looker_studio.mission_report:
    owner: Operations <operations@larkspur.example>
    description: For Monday's operations meeting. It shows a mission completion rate of 87.4%, where about 80% is usual.
    url: https://reports.larkspur.example/missions
