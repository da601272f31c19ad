entry_groups:
  aws: {description: The mobile apps' AWS account}

entry_types:
  s3_bucket_type:
    fields:
      owner: {required: true}
      region: {values: [eu-west-1, us-east-1]}

entries:
  apps:
    group: aws
    type: s3_bucket_type
    asset: s3://larkspur-apps
    fields: {owner: Mobile apps <apps@larkspur.example>, region: eu-west-1}

assets:
  bigquery:larkspur.sales:
    kind: dataset
    owner: Sales data <sales-data@larkspur.example>
  bigquery:larkspur.tracking:
    kind: dataset
    owner: Product analytics <product@larkspur.example>
  bigquery:larkspur.product:
    kind: dataset
    owner: Product analytics <product@larkspur.example>
  custom:looker_studio.app_speed_report:
    description: How long each screen takes to load.
    kind: report
    owner: Mobile apps <apps@larkspur.example>
  sales.gold_region_category_summary:
    description: Revenue by region and product category, to date.
    notes: Refunds are left out. For a trend, use gold_sales_daily.
    tags: [gold]
  s3://larkspur-apps/app_tracking.csv:
    description: A row for each screen that a user opens.
    columns:
      user_id: {tags: [pii]}

links:
  - {from: app_tracking.csv, to: tracking.app_tracking, from_column: user_id, to_column: user_id, description: The transfer loads columns by name.}
  - {from: app_tracking.csv, to: tracking.app_tracking, from_column: load_ms, to_column: load_ms, description: The transfer loads columns by name.}
  - {from: tracking.daily_performance, to: custom:looker_studio.app_speed_report, from_column: mean_load_ms, to_column: mean_load_ms}
