assets:
  missions_clean:
    description: One row a mission, as dispatch last knew it.
    columns:
      status: {description: "completed, abandoned or open"}
  weekly_performance:
    description: The share of each week's missions that were completed.
    columns:
      completion_rate: {description: In percent.}
  custom:looker_studio.mission_report:
    description: For Monday's operations meeting. It shows a mission completion rate of 87.4%, where about 80% is usual.
    url: https://reports.larkspur.example/missions
