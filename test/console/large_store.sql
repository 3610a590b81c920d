-- The store that "make screentimes" looks at: :events events in interleaved streams of ten, in 50 tenants.
-- Every hundredth event goes to one long stream instead, and there is a timer for every hundred.
\set ON_ERROR_STOP on

CREATE EXTENSION event_store;
SELECT event_store.enable_tenants();
SELECT event_store.create_index('correlation', 'metadata.correlation_id');
SELECT event_store.create_index('customer', 'data.customer.id');

SELECT format($$
	INSERT INTO event_store.events (stream, type, data, metadata, tags)
	SELECT CASE WHEN n %% 100 = 0 THEN 'ledger-1@t0'
			ELSE (ARRAY['order', 'payment', 'cart', 'account'])[1 + s %% 4] || '-' || s || '@t' || s %% 50 END,
		(ARRAY['Placed', 'Paid', 'Packed', 'Shipped', 'Noted'])[1 + n / 40000 %% 5],
		jsonb_build_object('amount', n %% 997, 'customer', jsonb_build_object('id', s %% 100000)),
		jsonb_build_object('correlation_id', 'r' || s), CASE WHEN n %% 1000 = 1 THEN ARRAY['promo:' || n %% 7] END
	FROM generate_series(%1$s, %1$s + 199999) n, LATERAL (SELECT %1$s / 10 + n %% 20000) stream (s)$$, first)
FROM generate_series(0, :events - 1, 200000) first \gexec

CREATE TABLE totals (stream text PRIMARY KEY, total numeric NOT NULL DEFAULT 0);
CREATE FUNCTION total(s totals, e event_store.event) RETURNS totals
	RETURN ROW(s.stream, s.total + (e.data->>'amount')::numeric)::totals;
SELECT event_store.create_projection('totals', reducer => 'total', categories => '{order,ledger}', snapshot_every => 1000);
SELECT event_store.create_subscription('far_behind');
SELECT event_store.create_subscription('typed', types => '{Paid}');

SELECT format($$
	SELECT event_store.set_timer('cart-' || s || '@t' || s %% 50, 'expiry', now() + interval '9 days', 'Expired')
	FROM generate_series(%1$s + 2, %1$s + 3999, 4) s$$, 4 * first)
FROM generate_series(0, :events / 100 - 1, 1000) first \gexec

SELECT event_store.wait_for('totals', '1 hour');
SELECT event_store.catch_up('totals');
VACUUM ANALYZE;
