- dashboard: revenue
  title: Weekly revenue
  elements:
  - name: by_week
    title: Revenue by week
    explore: orders
    fields: [orders.placed_week, orders.revenue]
  - name: by_country
    title: Orders by country
    explore: orders
    fields: [buyers.country, orders.count]
