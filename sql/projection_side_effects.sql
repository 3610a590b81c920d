-- What a projection's own code may not do.
CREATE EXTENSION event_store;
SET search_path = public, event_store;
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
CREATE TABLE notes (n int);
CREATE TEMP TABLE scribbles (n int);
CREATE SEQUENCE calls;

-- Each of these runs the statement that the event holds.
CREATE FUNCTION run_handler(e event) RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE e.data->>'sql'; END $$;
CREATE FUNCTION run_reducer(s jsonb, e event) RETURNS jsonb LANGUAGE plpgsql
	AS $$ BEGIN PERFORM run_handler(e); RETURN s; END $$;
CREATE FUNCTION run_key(e event) RETURNS text LANGUAGE plpgsql
	AS $$ BEGIN PERFORM run_handler(e); RETURN 'k'; END $$;
CREATE FUNCTION same(s jsonb, e event) RETURNS jsonb RETURN s;
SELECT create_projection('live', 'run_reducer', categories => '{live}', mode => 'live'),
	create_projection('reducer', 'run_reducer', categories => '{reducer}', mode => 'inline'),
	create_projection('keyed', 'same', key => 'run_key', categories => '{keyed}'),
	create_projection('inline', handler => 'run_handler', categories => '{inline}', mode => 'inline'),
	create_projection('async', handler => 'run_handler', categories => '{async}');

-- Has the projection run the statement, and undoes it.
CREATE FUNCTION outcome(projection text, sql text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	PERFORM append(projection || '-1', 'T', jsonb_build_object('sql', sql));
	IF projection = 'live' THEN
		PERFORM state('live', 'live-1');
	ELSIF projection IN ('keyed', 'async') THEN
		PERFORM catch_up(projection);
	END IF;
	RAISE 'ran';
EXCEPTION WHEN OTHERS THEN
	RETURN SQLSTATE || ' ' || SQLERRM;
END $$;

SELECT sql, string_agg(DISTINCT outcome(projection, sql), '; ')
FROM unnest('{live, reducer, keyed}'::text[]) projection, (VALUES
	('INSERT INTO notes VALUES (1)'),
	('UPDATE scribbles SET n = 1'),
	('WITH gone AS (DELETE FROM notes) SELECT 1'),
	('TRUNCATE notes'),
	('CREATE TABLE more_notes AS SELECT 1'),
	('DO $$ BEGIN INSERT INTO notes VALUES (1); END $$'),
	('SELECT nextval(''calls''), (SELECT count(*) FROM notes)')) statements (sql)
GROUP BY sql ORDER BY sql COLLATE "C";
SELECT outcome('live', $$SELECT save_snapshot('live-1', 1, '{}')$$);

-- A handler may write, before and after an inline reducer has run inside it.
SELECT outcome('inline', $$DO $do$ BEGIN
	PERFORM append('reducer-2', 'T', '{"sql": "SELECT"}'); INSERT INTO notes VALUES (1); END $do$ $$);

SELECT projection, call, outcome(projection, format('SELECT %s(%L)', call, projection))
FROM unnest('{inline, async}'::text[]) projection,
	unnest('{drop_projection, rebuild, catch_up, pause}'::text[]) call;
SELECT outcome('async', $$SELECT create_projection('async', handler => 'run_handler', revision => 2)$$);
SELECT outcome('async', $$SELECT drop_projection('keyed')$$);

SET client_min_messages = warning;
DROP EXTENSION event_store CASCADE;
DROP TABLE notes, reducer, keyed;
DROP SEQUENCE calls;
DROP FUNCTION outcome;
