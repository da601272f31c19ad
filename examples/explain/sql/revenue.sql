CREATE TABLE revenue AS
SELECT region, SUM(amount) AS total FROM orders JOIN customers ON customers.id = customer_id GROUP BY region;
