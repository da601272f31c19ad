CREATE TABLE orders AS
SELECT order_id, price * quantity AS amount
FROM {{ landing }}.order_lines;
