connection: "warehouse"
include: "*.dashboard"

view: genre_days {
  sql_table_name: main.genre_days ;;
  dimension: genre {}
  measure: days {
    type: sum
    sql: ${TABLE}.total_days ;;
  }
}

explore: genre_days {}
