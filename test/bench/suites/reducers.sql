-- One-statement reducers of several kinds. Each NAME is a table, NAME_reducer its reducer, and
-- NAME_grouped a view that works out the same rows from a plain table of the same events.

CREATE TABLE plain_events AS
SELECT 'order-' || n % 5000 AS stream,
	(ARRAY['Added', 'Added', 'Added', 'Removed', 'Added', 'Noted', 'Shipped'])[1 + n % 7] AS type,
	jsonb_build_object(
		'quantity', n % 97,
		'price', n % 9973 * 0.01,
		'sku', 'sku-' || n % 1009,
		'due', date '2026-01-01' + n % 359,
		'at', timestamptz '2026-01-01 00:00+00' + n * interval '1.5 s',
		'customer', jsonb_build_object('points', n % 89,
			'address', jsonb_build_object('zip', (10000 + n % 8999)::text))) AS data
FROM generate_series(0, 299999) n;
INSERT INTO event_store.events (stream, type, data) TABLE plain_events;

CREATE TABLE integers (id text PRIMARY KEY, lines int DEFAULT 0, units bigint DEFAULT 0);
CREATE FUNCTION integers_reducer(s integers, e event_store.event) RETURNS integers
	RETURN ROW(s.id, s.lines + 1, s.units + (e.data->>'quantity')::int)::integers;
CREATE VIEW integers_grouped AS
SELECT stream, count(*)::int, sum((data->>'quantity')::int) FROM plain_events GROUP BY 1;

CREATE TABLE texts (id text PRIMARY KEY, first_sku text, last_sku text);
CREATE FUNCTION texts_reducer(s texts, e event_store.event) RETURNS texts
	RETURN ROW(s.id, least(s.first_sku, e.data->>'sku'), greatest(s.last_sku, e.data->>'sku'))::texts;
CREATE VIEW texts_grouped AS
SELECT stream, min(data->>'sku'), max(data->>'sku') FROM plain_events GROUP BY 1;

CREATE TABLE dates (id text PRIMARY KEY, due date, changed timestamptz);
CREATE FUNCTION dates_reducer(s dates, e event_store.event) RETURNS dates
	RETURN ROW(s.id, least(s.due, (e.data->>'due')::date),
		greatest(s.changed, (e.data->>'at')::timestamptz))::dates;
CREATE VIEW dates_grouped AS
SELECT stream, min((data->>'due')::date), max((data->>'at')::timestamptz) FROM plain_events GROUP BY 1;

CREATE TABLE cases (id text PRIMARY KEY, total numeric DEFAULT 0, shipments int DEFAULT 0);
CREATE FUNCTION cases_reducer(s cases, e event_store.event) RETURNS cases
	RETURN CASE e.type
		WHEN 'Added' THEN ROW(s.id, s.total + (e.data->>'price')::numeric, s.shipments)::cases
		WHEN 'Removed' THEN ROW(s.id, s.total - (e.data->>'price')::numeric, s.shipments)::cases
		WHEN 'Shipped' THEN ROW(s.id, s.total, s.shipments + 1)::cases
		ELSE s
	END;
CREATE VIEW cases_grouped AS
SELECT stream,
	sum(CASE type WHEN 'Added' THEN (data->>'price')::numeric
		WHEN 'Removed' THEN -(data->>'price')::numeric END),
	(count(*) FILTER (WHERE type = 'Shipped'))::int
FROM plain_events GROUP BY 1;

CREATE TABLE paths (id text PRIMARY KEY, points bigint DEFAULT 0, zip text);
CREATE FUNCTION paths_reducer(s paths, e event_store.event) RETURNS paths
	RETURN ROW(s.id, s.points + (e.data->'customer'->>'points')::int,
		greatest(s.zip, e.data#>>'{customer,address,zip}'))::paths;
CREATE VIEW paths_grouped AS
SELECT stream, sum((data->'customer'->>'points')::int), max(data#>>'{customer,address,zip}')
FROM plain_events GROUP BY 1;

CREATE TABLE documents (key text PRIMARY KEY, state jsonb, version bigint, position bigint);
CREATE FUNCTION documents_reducer(s jsonb, e event_store.event) RETURNS jsonb
	RETURN jsonb_build_object('lines', coalesce((s->>'lines')::int, 0) + 1,
		'total', coalesce((s->>'total')::numeric, 0) + (e.data->>'price')::numeric);
CREATE VIEW documents_grouped AS
SELECT stream, jsonb_build_object('lines', count(*), 'total', sum((data->>'price')::numeric))
FROM plain_events GROUP BY 1;
