-- A number counts towards an event's size as it prints, since pg_dump and clients get it that way.
CREATE EXTENSION event_store;
SET search_path = event_store;
\set VERBOSITY terse

-- Against the printed length, for both of numeric's formats and at any alignment.
SELECT n, printed_size(j) - length(j::text) BETWEEN 0 AND 50 AS is_close
FROM unnest('{0, 1.5, -0.00001, 1e-63, 1e-64, 1e255, -1e256, 1e131071, 1e-16383, 0e-16383}'::text[]) n,
	CAST(format('{"a": "x", "bb": [%s]}', n) AS jsonb) j;
SELECT printed_size(j) = pg_column_size(j) AS ordinary_numbers_add_nothing
FROM (SELECT jsonb_agg(n * 1234.56) FROM generate_series(1, 100) n) a (j);
SELECT printed_size(jsonb_object_agg(n, 1e10000)) / 10000 AS in_a_wide_object FROM generate_series(1, 100) n;

SELECT '{"a": [' || repeat('1e131071, ', 8200) || '0]}' AS huge \gset
SELECT append('a-1', 'T');
SELECT append('a-1', 'T', :'huge');
SELECT append('a-1', 'T', metadata => :'huge');
SELECT append_batch('a-1', ('[{"type": "T", "data": ' || :'huge' || '}]')::jsonb);
INSERT INTO events (stream, type, data) VALUES ('a-1', 'T', :'huge');
INSERT INTO csv_rows (stream, type, data) VALUES ('a-1', 'T', :'huge');
INSERT INTO json_lines VALUES ('{"stream": "a-1", "type": "T", "data": ' || :'huge' || '}');
INSERT INTO cloud_events
VALUES ('{"specversion": "1.0", "id": "1", "source": "a-1", "type": "T", "data": ' || :'huge' || '}');
SELECT append('a-1', 'T', '{"a": 1e131071}');

DROP EXTENSION event_store;
DROP SCHEMA event_store;
