connection: "warehouse"

include: "*.view"
include: "*.dashboard"

explore: orders {
  join: buyers {
    from: customers
    sql_on: ${orders.customer_id} = ${buyers.id} ;;
  }
}
