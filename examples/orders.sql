-- Orders. They are kept with their lines, a process manager asks for payment and confirms, and
-- revenue is summed by day and region.
-- Run it in a database that has the extension, or with: make psql <examples/orders.sql

\set ON_ERROR_STOP on

CREATE TABLE orders (id text PRIMARY KEY, status text, items jsonb NOT NULL DEFAULT '{}');
CREATE TABLE order_lines (id text REFERENCES orders, sku text, quantity int NOT NULL, PRIMARY KEY (id, sku));

CREATE FUNCTION track_order(s orders, e event_store.event) RETURNS orders LANGUAGE sql
  RETURN ROW(s.id, substr(e.type, 6), coalesce(e.data->'items', s.items))::orders;

-- The store makes order_lines match whenever it writes an order.
CREATE FUNCTION lines_of(o orders) RETURNS SETOF order_lines LANGUAGE sql BEGIN ATOMIC
  SELECT o.id, key, value::int FROM jsonb_each_text(o.items);
END;

SELECT event_store.create_projection('orders', reducer => 'track_order', children => '{lines_of}',
  categories => '{order}');

-- Its appends commit with its checkpoint, so each happens once. It has no reset, and so no rebuild.
CREATE FUNCTION manage_order(e event_store.event) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  number constant text := split_part(e.stream, '-', 2);
BEGIN
  CASE e.type
    WHEN 'OrderPlaced' THEN
      PERFORM event_store.append('payment-' || number, 'PaymentRequested',
        jsonb_build_object('amount', e.data->'amount'), expected_version => 0);
    WHEN 'PaymentReceived' THEN
      PERFORM event_store.append(placed.stream, 'OrderConfirmed', placed.data)
      FROM event_store.read_stream('order-' || number, types => '{OrderPlaced}') placed;
  END CASE;
END $$;

SELECT event_store.create_projection('order_process', handler => 'manage_order',
  categories => '{order,payment}', types => '{OrderPlaced,PaymentReceived}');

CREATE TABLE revenue (
  day date,
  region text,
  orders int NOT NULL DEFAULT 0,
  total numeric NOT NULL DEFAULT 0,
  PRIMARY KEY (day, region));

-- An order counts twice: in its own region, and in the day's total.
CREATE FUNCTION day_and_region(e event_store.event) RETURNS TABLE (day date, region text)
LANGUAGE sql BEGIN ATOMIC
  SELECT (e.data->>'day')::date, unnest(ARRAY[e.data->>'region', 'all']);
END;

CREATE FUNCTION add_order(s revenue, e event_store.event) RETURNS revenue LANGUAGE sql
  RETURN ROW(s.day, s.region, s.orders + 1, s.total + (e.data->>'amount')::numeric)::revenue;

SELECT event_store.create_projection('revenue', reducer => 'add_order', key => 'day_and_region',
  categories => '{order}', types => '{OrderConfirmed}', partitions => 2);

INSERT INTO event_store.events (stream, type, data) VALUES
  ('order-1', 'OrderPlaced', '{"day": "2025-03-01", "region": "north", "amount": 40, "items": {"tea": 2, "cup": 1}}'),
  ('order-2', 'OrderPlaced', '{"day": "2025-03-01", "region": "south", "amount": 25}'),
  ('order-3', 'OrderPlaced', '{"day": "2025-03-02", "region": "north", "amount": 10}'),
  ('order-4', 'OrderPlaced', '{"day": "2025-03-02", "region": "north", "amount": 99, "items": {"pot": 1}}');
SELECT event_store.wait_for('order_process');

-- The last order is never paid.
SELECT event_store.append('payment-' || number, 'PaymentReceived', expected_version => 1)
FROM generate_series(1, 3) number;

-- Wait in the order that the events flow.
SELECT event_store.wait_for('order_process');
SELECT event_store.wait_for('revenue');
SELECT event_store.wait_for('orders');
SELECT id, status, sku, quantity FROM orders JOIN order_lines USING (id) ORDER BY id, sku;
SELECT * FROM revenue ORDER BY day, region;
