view: orders {
  sql_table_name: sales.orders ;;
  dimension: customer_id {}
  dimension: note {}
  dimension: net { sql: ${TABLE}.amount - ${TABLE}.discount ;; }
  dimension_group: placed { type: time timeframes: [date, week] sql: ${TABLE}.placed_at ;; }
  measure: revenue { type: sum sql: ${net} ;; }
  measure: count { type: count }
}

view: customers {
  sql_table_name: sales.customers ;;
  dimension: id {}
  dimension: country {}
}
