-- Many failures in one batch, which are parked by a pass that isolates each event.
CREATE EXTENSION event_store;
CREATE SCHEMA test;
SET search_path = test, event_store;
\pset format unaligned
\pset tuples_only on

-- An event with a "bad" field fails, until this table has a row.
CREATE TABLE mended ();
CREATE FUNCTION number(e event) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
	IF e.data ? 'bad' AND NOT EXISTS (TABLE mended) THEN RAISE 'bad event'; END IF;
	RETURN 1;
END $$;
CREATE FUNCTION add(s jsonb, e event) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
	IF e.data ? 'follow' THEN PERFORM follow(e.data->>'follow'); END IF;
	RETURN jsonb_build_object('n', coalesce((s->>'n')::int, 0) + number(e));
END $$;
CREATE VIEW letters AS
	SELECT count(*), sum(attempts) AS attempts, sum(held_events) AS held FROM dead_letters;

-- Each odd stream has a good event, a bad one, a good one, a bad one and a good one.
INSERT INTO events (stream, type, data)
SELECT 'a-' || i, 'T', CASE WHEN i % 2 = 1 AND v % 2 = 0 THEN '{"bad": "x"}' ELSE '{}' END::jsonb
FROM generate_series(1, 5) v, generate_series(1, 3000) i ORDER BY v, i;
SELECT create_projection('sums', 'add', categories => '{a}', partitions => 3);
SELECT wait_for('sums', allow_parked => true);
TABLE letters;
SELECT state, count(*) FROM sums GROUP BY 1 ORDER BY 1;
SELECT retry('sums');
SELECT wait_for('sums', allow_parked => true);
TABLE letters;
SELECT count(skip(consumer, position)) FROM dead_letters;
SELECT wait_for('sums', allow_parked => true);
TABLE letters;
SELECT state, count(*) FROM sums GROUP BY 1 ORDER BY 1;
INSERT INTO mended DEFAULT VALUES;
SELECT retry('sums');
SELECT wait_for('sums');
SELECT state, count(*), bool_and(state = state('sums', key)) FROM sums GROUP BY 1 ORDER BY 1;
SELECT drop_projection('sums');
DELETE FROM mended;

-- In a run of failing keys, none is looked at again for each later one.
INSERT INTO events (stream, type, data) SELECT 'b-' || i, 'T', '{"bad": "x"}' FROM generate_series(1, 300) i;
BEGIN;
SELECT pg_stat_get_xact_numscans('parked_keys_by_key'::regclass) AS scans_before \gset
SELECT create_projection('counted', 'add', categories => '{b}');
SELECT catch_up('counted');
SELECT count(*), pg_stat_get_xact_numscans('parked_keys_by_key'::regclass) - :scans_before < 10 * count(*)
FROM dead_letters;
ROLLBACK;

-- A failure among a followed stream's earlier events undoes the whole event, follow and all.
SELECT append('u-1', 'T'), append('u-1', 'T', '{"bad": "x"}'), append('u-2', 'T');
INSERT INTO events (stream, type, data)
SELECT 't-' || i, 'T', CASE v WHEN 1 THEN '{}' ELSE jsonb_build_object('follow', 'u-' || 1 + i % 2) END
FROM generate_series(1, 2) v, generate_series(1, 20) i ORDER BY v, i;
SELECT create_projection('teams', 'add', categories => '{t}', follows => '{u}');
SELECT wait_for('teams', allow_parked => true);
SELECT state, count(*) FROM teams GROUP BY 1 ORDER BY 1;
SELECT stream, count(*) FROM followed_streams GROUP BY 1 ORDER BY 1;

-- One bad event parks all followers. A query may name it once for each of them.
SELECT append('u-2', 'T', '{"bad": "x"}') > 0, append('u-2', 'T') > 0;
SELECT wait_for('teams', allow_parked => true);
SELECT stream, count(*), sum(held_events) FROM dead_letters GROUP BY 1 ORDER BY 1;
SELECT count(skip(consumer, position)) FROM dead_letters;
SELECT wait_for('teams');
SELECT state, count(*) FROM teams GROUP BY 1 ORDER BY 1;
SELECT drop_projection('teams');

-- Naming it again does not pass the keys that it has released, unless that has been rolled back.
INSERT INTO events (stream, type, data) SELECT 'w-' || i, 'T', '{"follow": "u-3"}' FROM generate_series(1, 200) i;
SELECT create_projection('wide', 'add', categories => '{w}', follows => '{u}');
SELECT append('u-3', 'T', '{"bad": "x"}') > 0;
SELECT wait_for('wide', allow_parked => true);
BEGIN;
SAVEPOINT first;
SELECT count(skip(consumer, position)) FROM dead_letters;
ROLLBACK TO first;
SELECT pg_stat_get_xact_tuples_returned('parked_keys_by_position'::regclass) AS entries_before \gset
SELECT count(skip(consumer, position)) FROM dead_letters;
SELECT pg_stat_get_xact_tuples_returned('parked_keys_by_position'::regclass) - :entries_before < 10 * 200;
SELECT catch_up('wide') >= 0;
TABLE letters;

-- Keys that fail at it later in the same transaction are released too.
INSERT INTO events (stream, type, data) SELECT 'w-' || i, 'T', '{"follow": "u-3"}' FROM generate_series(201, 210) i;
SELECT catch_up('wide') >= 0;
SELECT count(skip(consumer, position)) FROM dead_letters;
COMMIT;
SELECT wait_for('wide');
SELECT state, count(*) FROM wide GROUP BY 1;
SELECT drop_projection('wide');

-- A key function that fails halfway through its set gives the next event just its own keys.
CREATE FUNCTION keys_of(e event) RETURNS SETOF text LANGUAGE sql
	AS $$ SELECT k::int::text FROM jsonb_array_elements_text(e.data->'keys') k $$;
INSERT INTO events (stream, type, data)
SELECT 'k-1', 'T', CASE i % 2 WHEN 0 THEN '{"keys": [1, 2]}' ELSE '{"keys": [3, "x", 4]}' END::jsonb
FROM generate_series(1, 10) i;
SELECT create_projection('sets', 'add', categories => '{k}', key => 'keys_of');
SELECT wait_for('sets', allow_parked => true);
TABLE letters;
SELECT key, state FROM sets ORDER BY 1;
SELECT drop_projection('sets');

-- A rejected write, and a key that the table cannot hold, leave the other rows as they should be.
CREATE TABLE seats (id varchar(4) PRIMARY KEY, seat int UNIQUE, moves int DEFAULT 0);
CREATE FUNCTION sit(s seats, e event) RETURNS seats
	RETURN ROW(s.id, (e.data->>'seat')::int, s.moves + 1)::seats;
INSERT INTO events (stream, type, data)
SELECT stream, 'T', jsonb_build_object('seat', seat)
FROM (VALUES ('s-1', 1), ('s-2', 1), ('s-3', 3), ('s-3', 1), ('s-long', 9), ('s-4', 3), ('s-1', 2), ('s-5', 1))
	v (stream, seat);
SELECT create_projection('seats', 'sit', categories => '{s}');
SELECT wait_for('seats', allow_parked => true);
SELECT key, sqlstate FROM dead_letters ORDER BY position;
TABLE seats ORDER BY 1;
SELECT drop_projection('seats');

-- What a handler wrote before it failed is undone, and nothing else is.
CREATE FUNCTION answer(e event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	PERFORM append('answer-' || e.position % 7, 'T', jsonb_build_object('to', e.position));
	PERFORM number(e);
END $$;
INSERT INTO events (stream, type, data)
SELECT 'h-' || i, 'T', CASE i % 3 WHEN 0 THEN '{"bad": "x"}' ELSE '{}' END::jsonb FROM generate_series(1, 900) i;
CREATE VIEW answers AS SELECT count(*), count(DISTINCT data) AS events FROM events WHERE stream LIKE 'answer-%';

-- Its partitions share all seven streams.
SELECT create_projection('answers', handler => 'answer', categories => '{h}', partitions => 4);
SELECT wait_for('answers', allow_parked => true);
SELECT * FROM letters, answers;
INSERT INTO mended DEFAULT VALUES;
SELECT retry('answers');
SELECT wait_for('answers');
TABLE answers;

SET client_min_messages = warning;
DROP EXTENSION event_store CASCADE;
DROP SCHEMA test CASCADE;
