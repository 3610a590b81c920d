CREATE EXTENSION event_store;
SET search_path = event_store, public;
\set VERBOSITY terse

-- Creating is safe to run again, whatever the order of the names.
SELECT create_index('customer', 'data.customer.id');
SELECT create_index('Flow id', 'metadata.correlation_id', '{order, invoice}', '{Placed, Sent}');
SELECT create_index('Flow id', 'metadata.correlation_id', '{invoice, order, order}', '{Sent, Placed}');
SELECT name, field, categories, types, position, bytes FROM indexes ORDER BY name;

SELECT create_index('customer', 'data.customer');
SELECT create_index('customer', 'data.customer.id', types => '{Placed}');
SELECT create_index('', 'data.a');
SELECT create_index('bad', NULL);
SELECT create_index('bad', 'data');
SELECT create_index('bad', 'customer.id');
SELECT create_index('bad', 'data..id');
SELECT create_index('bad', 'data.items[0]');
\set VERBOSITY default
SELECT create_index('bad', 'data.items.*.id');
\set VERBOSITY terse
SELECT create_index('bad', 'data.a', '{}');
SELECT create_index('bad', 'data.a', '{order-1}');
SELECT create_index('bad', 'data.a', types => '{NULL}');
SELECT count(create_index('many' || n, 'data.a')) FROM generate_series(1, 31) n;
SELECT drop_index('missing');
SELECT drop_index('missing', missing_ok => true);

-- A field is not both indexed and protected, nor within such a one or around it.
SELECT protect('Joined', '{customer}');
SELECT protect('Joined', '{customer.id.digits}');
SELECT protect('Joined', '{customer.identity, email}');
SELECT create_index('email', 'data.email');
SELECT create_index('email', 'data.email', types => '{Invited}');
SELECT protect('Invited', '{email}');
SELECT drop_index('email');
SELECT protect('Invited', '{email}');

CREATE FUNCTION public.narrowed_by(condition text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
	plan jsonb;
BEGIN
	EXECUTE 'EXPLAIN (FORMAT JSON) SELECT FROM events WHERE ' || condition INTO plan;
	RETURN plan->0->'Plan'->'Narrowed By';
END $$;

SELECT condition, narrowed_by(condition) FROM unnest(ARRAY[
	$$data->'customer'->>'id' = '7'$$,
	$$'7' = data->'customer'->'id'$$,
	$$data#>>'{customer,id}' IN ('7', '8')$$,
	$$data->'customer'#>'{id}' = ANY ('{7}')$$,
	$$(data->'customer'->>'id')::int = 7$$,
	$$data->'customer'->>'id' > '7'$$,
	$$data->'customer'->>'name' = '7'$$,
	$$metadata->'customer'->>'id' = '7'$$,
	$$metadata->>'correlation_id' = 'x'$$,
	$$metadata->>'correlation_id' = 'x' AND type = 'Sent'$$,
	$$metadata->>'correlation_id' = 'x' AND type = 'Sent' AND stream LIKE 'order-%'$$,
	$$metadata->>'correlation_id' = 'x' AND type = 'Sent' AND stream LIKE 'order%'$$,
	$$metadata->>'correlation_id' = 'x' AND type = 'Sent' AND category(stream) = 'order'$$,
	$$metadata->>'correlation_id' = 'x' AND type = 'Paid' AND category(stream) = 'order'$$,
	$$recorded_at >= current_date AND recorded_at < now()$$,
	$$recorded_at <> now()$$,
	$$tags @> '{a, b}'$$,
	$$'{a, b}' && tags$$,
	$$'{a}' <@ tags$$,
	$$tags <@ '{a}'$$,
	$$'a' = ANY (tags)$$,
	$$'a' = ALL (tags)$$,
	$$stream LIKE 'order-7%'$$,
	$$stream LIKE '%7'$$,
	$$stream ILIKE 'order%'$$,
	$$starts_with(stream, 'ord')$$,
	$$stream ^@ 'ord'$$]) condition;

DROP FUNCTION narrowed_by;
DROP EXTENSION event_store;
