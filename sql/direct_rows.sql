-- Rows that go straight to the client, and the statements for which they are still collected.
CREATE EXTENSION event_store;
SET search_path = public, event_store;
\set VERBOSITY sqlstate
SELECT count(append('note-1', 'Written', jsonb_build_object('n', n, 'text', repeat('x', 1000))))
FROM generate_series(1, 200) n;
SELECT create_subscription('notes', '{note}');

-- These are more than work_mem holds, so collecting them would need a file.
SET work_mem = '64kB';
SET temp_file_limit = 0;
SELECT * FROM read_stream('note-1') \g /dev/null
\echo :ROW_COUNT
SELECT data FROM read_all() \g /dev/null
\echo :ROW_COUNT
SELECT * FROM receive('notes', 150) \g /dev/null
\echo :ROW_COUNT
SELECT save_snapshot('note-1', 1, '{}');
SELECT * FROM load('note-1') \g /dev/null
\echo :ROW_COUNT
\copy (SELECT * FROM export_events()) TO '/dev/null'
\echo :ROW_COUNT
SELECT count(*) FROM read_stream('note-1');
RESET temp_file_limit;

-- Columns can be left out, moved and repeated.
SELECT type, version, version AS again, metadata FROM read_stream('note-1', max_count => 2);
SELECT FROM read_stream('note-1', max_count => 2);

-- A condition, an expression, a limit and a number for each row are all applied.
SELECT version FROM read_stream('note-1') WHERE version % 100 = 0;
SELECT data->'n' AS n FROM read_stream('note-1', max_count => 2);
SELECT version FROM read_stream('note-1') LIMIT 1;
SELECT version, ordinality FROM read_stream('note-1', 199) WITH ORDINALITY;

BEGIN;
DECLARE versions SCROLL CURSOR FOR SELECT version FROM read_stream('note-1', 199);
FETCH ALL versions;
FETCH BACKWARD ALL versions;
COMMIT;

-- What an argument or an upcaster reads is no part of the result.
CREATE FUNCTION last_version() RETURNS bigint LANGUAGE sql STABLE
	RETURN (SELECT version FROM event_store.read_stream('note-1', backward => true, max_count => 1, raw => true));
CREATE FUNCTION shorten(data jsonb) RETURNS jsonb LANGUAGE sql STABLE
	RETURN jsonb_build_object('of', public.last_version());
SELECT register_event_type('Written', 2, upcast => 'shorten');
SELECT version, data FROM read_stream('note-1', last_version() - 1);

-- A read that fails half way leaves the next one as it should be.
CREATE OR REPLACE FUNCTION shorten(data jsonb) RETURNS jsonb LANGUAGE sql STABLE
	RETURN jsonb_build_object('share', 6 / (3 - (data->'n')::int));
SELECT version, data FROM read_stream('note-1');
SELECT count(*) FROM read_stream('note-1', max_count => 2);
SELECT version, data FROM read_stream('note-1', max_count => 2);

SET client_min_messages = warning;
DROP EXTENSION event_store CASCADE;
DROP FUNCTION IF EXISTS shorten, last_version;
DROP SCHEMA event_store;
