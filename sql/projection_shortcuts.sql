-- Some expressions are evaluated in a faster way in a reducer. Each must give what it gives in a query.
CREATE EXTENSION event_store;
CREATE SCHEMA test;
SET search_path = test, event_store;
\pset format unaligned
\pset tuples_only on

CREATE DOMAIN required AS int NOT NULL;
CREATE TABLE samples AS
SELECT 'a-' || row_number() OVER () AS stream, data::jsonb FROM (
	SELECT format(shape, value) AS data FROM unnest(ARRAY[
		'0', '-7', '1.0', '1.500', '1e3', '40000', '2147483647', '2147483648', '-2147483648', '-2147483649',
		'100000000', '-9999999999999999', '9223372036854775807', '9223372036854775808', '0.0', '1e-4',
		'1e30', '""', '" 12 "', '"NaN"', '"-Infinity"', '"2026-02-28"', '"a\"b"', 'true', 'null', '{}',
		'{"b": [1, {"c": 2.50}], "a": null}', '[3]', to_json(repeat('long', 9000))::text]) value,
		unnest(ARRAY['{"n": %s}', '{"in": {"n": %1$s, "0": %1$s}}', '{"in": [%s]}', '{"in": %s}']) shape
) documents;
SELECT count(append(stream, 'T', data)) FROM samples;

CREATE FUNCTION outcome(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	result text;
BEGIN
	EXECUTE query INTO STRICT result;
	RETURN coalesce(result, 'no value');
EXCEPTION WHEN data_exception OR not_null_violation THEN
	RETURN SQLSTATE || ' ' || SQLERRM;
END $$;

CREATE TABLE results (stream text PRIMARY KEY, result text);

-- Returns how many outcomes differ, and how many distinct ones there are.
CREATE FUNCTION compare(expression text, OUT differences int, OUT outcomes int) LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('CREATE FUNCTION reducer(s results, e event) RETURNS results '
		'RETURN ROW(s.stream, (%s)::text)::results', expression);
	PERFORM create_projection('p', 'reducer', mode => 'live');
	SELECT count(*) FILTER (WHERE folded <> queried), count(DISTINCT queried) INTO differences, outcomes
	FROM samples,
		outcome(format($q$SELECT state('p', %L)->>'result'$q$, stream)) folded,
		outcome(format('SELECT (%s)::text FROM events e WHERE stream = %L', expression, stream)) queried;
	PERFORM drop_projection('p');
	DROP FUNCTION reducer;
END $$;

SELECT expression, differences, outcomes > 1 FROM (
	SELECT format('(%s)::%s', field, type)
	FROM unnest(ARRAY[$$e.data->>'n'$$, $$e.data->'in'->>'n'$$, $$e.data#>>'{in,0}'$$]) field,
		unnest('{text, smallint, int, bigint, numeric, "numeric(3,1)", float8, date, bool, required}'::text[]) type
	UNION ALL
	SELECT unnest(ARRAY[
		$$e.data#>'{in}'->>'n'$$,
		$$e.data#>>'{}'$$,
		$$coalesce(e.data#>>'{in,NULL}', e.stream)$$,
		$$coalesce(e.metadata->>'n', e.stream)$$,
		$$e.data->'in'->>0$$,
		$$jsonb_build_object('zz', e.data->'n', 'b', e.data->>'n', 'a', e.data->'in', '', 'x', 'c', NULL)$$,
		$$jsonb_build_object('n', (e.data->>'n')::numeric, 'big', e.version << 40, 'first', e.version = 1)$$,
		$$jsonb_build_object('n'::text, (e.data->>'n')::int, 'in', jsonb_build_object('all', e.data))$$,
		$$jsonb_build_object('f', (e.data->>'n')::float8, 'at', e.recorded_at, 'row', ROW(e.type, 1))$$,
		$$jsonb_build_object('json', e.data::json, 'list', ARRAY[e.version], 'small', e.version::smallint)$$,
		$$jsonb_build_object('n', 1, 'n', e.data)$$,
		$$jsonb_build_object(e.data->>'n', 1)$$,
		$$jsonb_build_object(VARIADIC ARRAY['n', e.data->>'n'])$$,
		$$jsonb_build_object('n', e.data->'n')->>'n'$$,
		$$jsonb_build_object('bb', e.data->'n', 'c', 1, 'ba', e.data->>'n')::text
			|| (jsonb_build_object('bb', 1, 'c', 2, 'ba', e.stream)->>'c')$$])
) expressions (expression), compare(expression);

-- Dates and times: each sample with any one character replaced or left out, and with any end cut off.
TRUNCATE samples;
INSERT INTO samples SELECT 'c-' || row_number() OVER (), jsonb_build_object('n', written) FROM (
	SELECT DISTINCT written
	FROM unnest('{2024-02-29, 0001-01-01T00:00:00.5+15:59, 1999-12-31T23:59:59.1234567Z,
			1900-02-28T14:50:50.000001-01:30}'::text[]) sample,
		generate_series(1, length(sample)) place, unnest('{"", 0, 1, 4, 6, 9, -}'::text[]) other,
		LATERAL (VALUES (overlay(sample PLACING other FROM place FOR 1)), (left(sample, place))) v (written)
) variants;
SELECT count(append(stream, 'T', data)) > 500 FROM samples;
SELECT differences, outcomes > 100 FROM compare($$(e.data->>'n')::date$$);
SELECT differences, outcomes > 100 FROM compare($$(e.data->>'n')::timestamptz$$);

-- Fields of the state: a document, and a column.
CREATE TABLE sums (stream text PRIMARY KEY, sums jsonb);
CREATE FUNCTION in_column(s sums, e event) RETURNS sums
	RETURN ROW(s.stream, jsonb_build_object('n', coalesce((s.sums->>'n')::int, 0) + 2))::sums;
CREATE FUNCTION in_document(s jsonb, e event) RETURNS jsonb
	RETURN jsonb_build_object('n', coalesce((s->>'n')::int, 0) + 3);
SELECT count(append('b-1', 'T')) FROM generate_series(1, 4);
SELECT create_projection('sums', 'in_column', mode => 'live'), state('sums', 'b-1');
SELECT create_projection('documents', 'in_document', mode => 'live'), state('documents', 'b-1');

SET client_min_messages = warning;
DROP EXTENSION event_store CASCADE;
DROP SCHEMA test CASCADE;
