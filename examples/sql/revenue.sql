CREATE TEMP TABLE paid AS
SELECT customer_id, amount - discount AS net FROM raw.orders WHERE status = 'paid';

CREATE TABLE mart.revenue AS
SELECT c.country, SUM(p.net) AS revenue
FROM paid p JOIN raw.customers c ON c.id = p.customer_id
GROUP BY 1;
