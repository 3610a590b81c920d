-- An order that expires unpaid. Its customer is reminded each day until then.
-- Run it in a database that has the extension, or with: make psql <examples/expiry.sql

\set ON_ERROR_STOP on

-- Nothing has to cancel these timers: each looks at the stream as it fires.
CREATE FUNCTION await_payment(e event_store.event) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  happened_at constant timestamptz := coalesce((e.metadata->>'due_at')::timestamptz, e.recorded_at);
BEGIN
  IF e.type = 'Placed' THEN
    PERFORM event_store.set_timer(e.stream, 'expiry', happened_at + interval '60 hours', 'Expired',
      unless => '{Paid}');
  END IF;
  PERFORM event_store.set_timer(e.stream, 'reminder', happened_at + interval '24 hours', 'Reminded',
    unless => '{Paid,Expired}');
END $$;

SELECT event_store.create_projection('awaiting_payment', handler => 'await_payment',
  categories => '{order}', types => '{Placed,Reminded}');

-- The payment and the expiry take turns on the stream, so an order ends with one of them and never both.
CREATE FUNCTION pay(stream text) RETURNS bool LANGUAGE plpgsql AS $$
BEGIN
  PERFORM event_store.lock_stream(stream);
  IF EXISTS (SELECT FROM event_store.read_stream(stream, types => '{Paid,Expired}')) THEN
    RETURN false;
  END IF;
  PERFORM event_store.append(stream, 'Paid', must_exist => true);
  RETURN true;
END $$;

SELECT event_store.append('order-' || n, 'Placed') FROM generate_series(1, 2) n;

-- settle stands in for the passing of time. In production, workers fire the timers.
SELECT event_store.settle(now() + interval '30 hours');
SELECT pay('order-1');
SELECT event_store.settle(now() + interval '1 week');
SELECT pay('order-2');

SELECT stream, string_agg(type, ', ' ORDER BY version) AS history
FROM event_store.events WHERE event_store.category(stream) = 'order' GROUP BY stream ORDER BY stream;
