CREATE TABLE raw_orders (id INTEGER, customer_id INTEGER, status TEXT, price INTEGER, quantity INTEGER);
CREATE TABLE customers (id INTEGER, region TEXT);
