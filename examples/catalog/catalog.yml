assets:
  orders:
    description: One row for each paid order.
    owner: sales-data@example.com
    tags: [gold, daily]
  board_pack:
    kind: report
    url: https://reports.example.com/board

links:
  - from: regional_sales
    to: board_pack
    description: Pasted in each Monday.

entry_groups: [landing]

entry_types:
  s3_bucket_type:
    fields:
      owner: {required: true}
      region: {values: [eu-west-1, us-east-1]}

entries:
  raw_bucket:
    group: landing
    type: s3_bucket_type
    asset: s3://shop-raw
    fields: {owner: platform@example.com, region: eu-west-1}
