-- The shop that "make console" shows. Each call of shop_tick() is a moment in its life.

\set ON_ERROR_STOP on

CREATE EXTENSION event_store;
SELECT event_store.enable_tenants();
SELECT event_store.create_index('correlation', 'metadata.correlation_id');
SELECT event_store.create_index('customer', 'data.customer', categories => '{order}');
SELECT event_store.set_archive_policy('payment', '2 minutes');
SELECT event_store.set_retention('payment', max_age => '1 year');

CREATE TABLE orders (
  id text PRIMARY KEY,
  status text NOT NULL DEFAULT 'open',
  customer text,
  items jsonb NOT NULL DEFAULT '{}',
  total numeric NOT NULL DEFAULT 0);

CREATE FUNCTION track_order(s orders, e event_store.event) RETURNS orders LANGUAGE plpgsql AS $$
BEGIN
  CASE e.type
    WHEN 'Opened' THEN s.customer := e.data->>'customer';
    WHEN 'ItemAdded' THEN
      s.items := s.items || jsonb_build_object(e.data->>'sku', e.data->'quantity');
      s.total := s.total + (e.data->>'quantity')::int * (e.data->>'price')::numeric;
    ELSE s.status := lower(e.type);
  END CASE;
  RETURN s;
END $$;
SELECT event_store.create_projection('orders', reducer => 'track_order', categories => '{order}');

CREATE FUNCTION manage_order(e event_store.event) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  name constant text := split_part(e.stream, '-', 2);
BEGIN
  CASE e.type
    WHEN 'Placed' THEN
      PERFORM event_store.append('payment-' || name, 'PaymentRequested',
        jsonb_build_object('amount', event_store.state('orders', e.stream)->'total'));
      PERFORM event_store.set_timer(e.stream, 'expiry', now() + interval '5 minutes', 'Expired',
        unless => '{Paid}');
    WHEN 'PaymentRequested' THEN
      -- One customer in eight never pays.
      IF hashtext(name) % 8 <> 0 OR name LIKE '1001%' THEN
        PERFORM event_store.set_timer(e.stream, 'bank', now() + interval '2 seconds', 'PaymentReceived', e.data);
      END IF;
    WHEN 'PaymentReceived' THEN
      PERFORM event_store.append('order-' || name, 'Paid', e.data);
      PERFORM event_store.cancel_timer('order-' || name, 'expiry');
      PERFORM event_store.set_timer('order-' || name, 'warehouse', now() + interval '3 seconds', 'Shipped',
        '{"carrier": "post"}');
  END CASE;
END $$;
SELECT event_store.create_projection('order_process', handler => 'manage_order',
  types => '{Placed,PaymentRequested,PaymentReceived}');

CREATE TABLE stock (id text PRIMARY KEY, units int NOT NULL DEFAULT 0);
CREATE FUNCTION count_stock(s stock, e event_store.event) RETURNS stock
  RETURN ROW(s.id, s.units + (e.data->>'units')::int)::stock;
SELECT event_store.create_projection('stock', reducer => 'count_stock', categories => '{stock}');

-- The second of these parks its key.
INSERT INTO event_store.events (stream, type, data) VALUES
  ('stock-tea', 'Delivered', '{"units": 500}'),
  ('stock-cup', 'Delivered', '{"units": "a dozen"}'),
  ('stock-cup', 'Delivered', '{"units": 48}');

SELECT event_store.create_subscription('mailer', categories => '{order}', partitions => 2);

CREATE SEQUENCE order_numbers START 1001;

CREATE FUNCTION place_order() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  number constant bigint := nextval('order_numbers');
  stream constant text := format('order-%s@%s', number, (ARRAY['south', 'north'])[1 + number % 2]);
BEGIN
  PERFORM event_store.append(stream, 'Opened', jsonb_build_object('customer', 'customer-' || number % 40));
  PERFORM event_store.append(stream, 'ItemAdded',
    jsonb_build_object('sku', sku, 'quantity', 1 + (number + place) % 3, 'price', price), tags => ARRAY['sku:' || sku])
  FROM (VALUES (0, 'tea', 6.50), (1, 'cup', 4.25), (2, 'pot', 24.00)) items (place, sku, price)
  WHERE place <= number % 3;
  PERFORM event_store.append(stream, 'Placed');
END $$;

CREATE TABLE mailer_receipts (receipt uuid);

-- Orders come in waves. The mailer takes one batch at a time, and so falls behind in each.
CREATE FUNCTION shop_tick() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM event_store.ack(receipt) FROM mailer_receipts JOIN event_store.leases ON NOT expired GROUP BY receipt;
  DELETE FROM mailer_receipts;
  INSERT INTO mailer_receipts SELECT DISTINCT receipt FROM event_store.receive('mailer', max_count => 12);
  PERFORM place_order() FROM generate_series(1, (1.4 + sin(extract(epoch FROM now()) / 4) + random() - 0.5)::int);
END $$;

SELECT place_order() FROM generate_series(1, 20);
