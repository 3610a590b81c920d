-- The store that pages.js looks at. Its MARKUP is the same as this one.
\set markup '<img src=x onerror=alert(1)>"''\\&?#%+é'

SELECT event_store.enable_tenants();
SELECT event_store.create_index('customer', 'data.customer.id', categories => '{order}');
SELECT event_store.set_archive_policy('invoice', '30 days');
SELECT event_store.set_retention('scan', max_count => 1000);

INSERT INTO event_store.events (stream, type, data, tags, recorded_at) VALUES
	('account-1@acme', 'Opened', '{"amount": 9007199254740993.10, "owner": "Q"}', NULL, '2020-01-01 10:00+00'),
	('account-1@acme', 'Deposited', '{"amount": 5}', '{promo}', '2020-01-02 10:00+00'),
	('account-1@acme', 'Deposited', '{"amount": 0}', NULL, '2020-01-03 10:00+00');
INSERT INTO event_store.events (stream, type, data) VALUES
	('account-2@globex', 'Deposited', '{"amount": "lots"}'),
	('account-3@globex', 'Deposited', jsonb_build_object('amount', :'markup')),
	('order-1@acme', 'Placed', '{"customer": {"id": 7}}'),
	('order-2@globex', 'Placed', '{"customer": {"id": 8}}'),
	('scan-1', 'Scanned', jsonb_build_object('image', repeat('x', 300000), 'last_of_all', 'the end'));
INSERT INTO event_store.events (stream, type) SELECT format('cart-%s', 100 + n), 'Created' FROM generate_series(1, 60) n;
INSERT INTO event_store.events (stream, type) SELECT 'clock-1', 'Ticked' FROM generate_series(1, 60);
SELECT event_store.append(:'markup', :'markup', jsonb_build_object(:'markup', :'markup'),
	metadata => jsonb_build_object('causation_id', :'markup', 'correlation_id', :'markup'), tags => ARRAY[:'markup']);
SELECT event_store.set_timer(:'markup', :'markup', 'tomorrow', :'markup', unless => ARRAY[:'markup']);
SELECT event_store.set_timer(format('cart-%s', 100 + n), 'expiry', '2999-01-01', 'Expired') FROM generate_series(1, 60) n;

CREATE TABLE balances (account text PRIMARY KEY, balance numeric NOT NULL DEFAULT 0, owner text);
CREATE FUNCTION balance(s balances, e event_store.event) RETURNS balances
	RETURN ROW(s.account, s.balance + (e.data->>'amount')::numeric, coalesce(e.data->>'owner', s.owner))::balances;
SELECT event_store.create_projection('balances', reducer => 'balance', categories => '{account}');

CREATE FUNCTION latest(s jsonb, e event_store.event) RETURNS jsonb RETURN e.data;
SELECT event_store.create_projection('latest', reducer => 'latest', mode => 'live');

CREATE FUNCTION fulfil(e event_store.event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	IF e.type = 'Placed' THEN
		PERFORM event_store.append(replace(e.stream, 'order', 'invoice'), 'Billed');
		PERFORM event_store.append(replace(e.stream, 'order', 'parcel'), 'Packed');
	ELSE
		PERFORM event_store.append(e.stream, 'Sent');
	END IF;
END $$;
SELECT event_store.create_projection('fulfilment', handler => 'fulfil', types => '{Placed,Billed}');
SELECT event_store.create_subscription('mailer', categories => '{cart}');

SELECT event_store.wait_for('balances', allow_parked => true);
SELECT event_store.wait_for('fulfilment');
SELECT event_store.wait_for('fulfilment');
SET application_name = 'postman';
SELECT count(*) FROM event_store.receive('mailer', max_count => 7, lease => '1 hour');

CREATE ROLE watcher LOGIN IN ROLE pg_monitor;
CREATE ROLE reader LOGIN;
SELECT event_store.grant_access('reader', 'read');
CREATE ROLE acme LOGIN;
SELECT event_store.grant_access('acme', 'read');
SELECT event_store.limit_access('acme', tenant => 'acme');
