CREATE TABLE orders AS
SELECT id, customer_id, price * quantity AS amount FROM raw_orders WHERE status = 'paid';
