CREATE EXTENSION event_store;
SET search_path = public, event_store;
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
CREATE FUNCTION to_cents(data jsonb) RETURNS jsonb
	RETURN jsonb_build_object('cents', (data->>'amount')::int * 100);
CREATE FUNCTION to_euros(data jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
	RETURN jsonb_build_object('euros', (data->>'cents')::int / 100);
EXCEPTION WHEN invalid_text_representation THEN
	RETURN '{}';
END $$;

-- A filter or a sum is never true, so it would refuse every event.
SELECT register_event_type('Paid', 1, '$.amount ? (@ > 0)');
\echo :LAST_ERROR_SQLSTATE
SELECT register_event_type('Paid', 1, '$.amount + 1');
SELECT register_event_type('Signed', 1, 'exists($.by ? (@ != ""))'), register_event_type('Checked', 1, '$.ok');

-- An event must also be valid in the shape that readers get.
SELECT register_event_type('Paid', 2, '$.cents > 0', 'to_cents');
SELECT append('a-1', 'Paid', '{"cents": 50}');
\echo :LAST_ERROR_SQLSTATE
INSERT INTO events (stream, type, data) VALUES ('a-1', 'Paid', '{"cents": 50}');
SELECT append('a-1', 'Paid', '{"cents": 500}', schema_version => 2), append('a-1', 'Paid', '{"amount": 7}');

-- A newer version with no predicate leaves that check in force.
SELECT register_event_type('Paid', 3, upcast => 'to_euros');
SELECT append('a-1', 'Paid', '{"euros": 1}');
SELECT append('a-1', 'Paid', '{"amount": 9}');
SELECT data FROM read_stream('a-1', raw => true);

-- An upcaster may use subtransactions, whatever else the query would run in parallel.
CREATE TABLE numbers WITH (parallel_workers = 2) AS SELECT generate_series(1, 1000) n;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SELECT data, total FROM events, (SELECT count(*) FROM numbers) n (total) ORDER BY position;
SELECT data FROM events WHERE version < (SELECT count(*) FROM numbers) ORDER BY position;

SET client_min_messages = warning;
DROP EXTENSION event_store CASCADE;
DROP TABLE numbers;
DROP FUNCTION to_cents, to_euros;
