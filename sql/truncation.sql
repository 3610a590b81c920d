-- truncate_stream: events go, their effects stay, and no fold is partial without saying so.
CREATE EXTENSION event_store;
SET search_path = public, event_store;
\set SHOW_CONTEXT never
\set ON_ERROR_ROLLBACK on
\pset tuples_only on
\pset format unaligned

-- One transaction keeps workers out of it.
BEGIN;
CREATE TABLE sums (id text PRIMARY KEY, n int NOT NULL DEFAULT 0);
CREATE TABLE days (LIKE sums INCLUDING ALL);
CREATE FUNCTION add(s sums, e event) RETURNS sums LANGUAGE plpgsql AS $$
	BEGIN s.n := s.n + (e.data->>'n')::int; RETURN s; END $$;
CREATE FUNCTION add_day(s days, e event) RETURNS days RETURN ROW(s.id, s.n + (e.data->>'n')::int)::days;
CREATE FUNCTION day_of(e event) RETURNS text RETURN e.data->>'day';
CREATE VIEW shown AS SELECT (SELECT string_agg(id || '=' || n, ' ' ORDER BY id) FROM sums) sums,
	(SELECT string_agg(id || '=' || n, ' ' ORDER BY id) FROM days) days;
SELECT create_projection('sums', 'add', categories => '{a}');
SELECT create_projection('days', 'add_day', key => 'day_of', categories => '{a}');
INSERT INTO events (stream, type, data, recorded_at)
SELECT stream, 'T', jsonb_build_object('n', n, 'day', 'd' || day), '2020-01-01Z'::timestamptz + day * interval '24h'
FROM (VALUES ('a-1', 1, 1), ('a-2', 2, 1), ('a-1', 4, 2), ('a-2', 8, 2), ('a-1', 16, 3), ('a-2', 32, 3)) e (stream, n, day);

-- A consumer that has not had the events holds them.
SELECT truncate_stream('a-1', 2);
SELECT catch_up('sums'), catch_up('days');
TABLE shown;
SELECT truncate_stream('a-9', 2);
SELECT truncate_stream('a-1', -1);
SELECT truncate_stream('a-1', 1), truncate_stream('a-1', 3), truncate_stream('a-1', 3);
SELECT stream, first_version, version FROM streams ORDER BY 1;
SELECT position, version FROM read_stream('a-1');
SELECT string_agg(position::text, ' ') FROM events;
TABLE shown;
SAVEPOINT cut;

-- A reducer by stream goes on from its state at the cut.
SELECT state('sums', 'a-1'), state('sums', 'a-1', at_version => 2), lock_state('sums', 'a-1');
SELECT state('sums', 'a-1', at_version => 1);
SELECT state('sums', 'a-1', as_of => '2020-01-02 12:00Z');
SELECT state('sums', 'a-1', as_of => '2020-01-03 12:00Z');
UPDATE sums SET n = 0;
SELECT rebuild_key('sums', 'a-1');
SELECT catch_up('sums');
TABLE shown;
SELECT rebuild('sums');
SELECT truncate_stream('a-2', 2);
SELECT catch_up('sums');
TABLE shown;

-- So it does with no event left, and after its table has gained a column. Versions go on.
SELECT truncate_stream('a-1', 99);
SELECT stream, first_version, version, stream_version(stream) FROM streams ORDER BY 1;
ALTER TABLE sums ADD COLUMN unit text NOT NULL DEFAULT 'kg';
SELECT rebuild('sums');
SELECT catch_up('sums');
SELECT * FROM sums ORDER BY 1;
SELECT append('a-1', 'T', '{"n": 64, "day": "d4"}', expected_version => 0);
SELECT append('a-1', 'T', '{"n": 64, "day": "d4"}', expected_version => 3);
SELECT state('sums', 'a-1');
ALTER TABLE sums RENAME n TO total;
SELECT state('sums', 'a-1');
ROLLBACK TO cut;

-- Other code would have made something else of the lost events.
CREATE OR REPLACE FUNCTION add(s sums, e event) RETURNS sums LANGUAGE plpgsql AS $$
	BEGIN s.n := s.n - (e.data->>'n')::int; RETURN s; END $$;
SELECT rebuild('sums');
SELECT rebuild_key('sums', 'a-1');
SELECT truncate_stream('a-2', 2);
SELECT create_projection('sums', 'add', categories => '{a}', revision => 2);
SAVEPOINT changed;
SELECT rebuild('sums', partial => true);
SELECT cancel_rebuild('sums');
SELECT count(*) FROM kept_states WHERE kind = 'k';
SELECT rebuild('sums', partial => true);
SELECT catch_up('sums');
SELECT sums, state('sums', 'a-1') FROM shown;
ROLLBACK TO changed;
SELECT create_projection('sums', 'add', categories => '{a}', revision => 2, after => 3);
SELECT catch_up('sums');
SELECT sums, state('sums', 'a-1') FROM shown;
ROLLBACK TO cut;

-- A new projection starts beyond the lost events, or reads none of their kind.
CREATE TABLE more (LIKE sums INCLUDING ALL);
CREATE FUNCTION add_more(s more, e event) RETURNS more RETURN ROW(s.id, s.n + 1)::more;
SELECT create_projection('more', 'add_more');
SELECT create_projection('more', 'add_more', after => 2);
SELECT create_projection('more', 'add_more', categories => '{b}', follows => '{a}', after => 6);
SELECT create_projection('more', 'add_more', types => '{U}');
ROLLBACK TO cut;

-- Other keys have lost their events, unless none of theirs was cut.
SELECT rebuild('days');
SELECT rebuild_key('days', 'd1');
SELECT rebuild_key('days', 'd3');
SELECT rebuild_key('days', 'd2', partial => true);
SELECT catch_up('days');
TABLE shown;
ROLLBACK TO cut;

-- Such a row stays through delete_stream, whereas a kept state goes with its stream.
SELECT delete_stream('a-2');
SELECT delete_stream('a-1');
SELECT catch_up('sums'), catch_up('days');
SELECT *, state('sums', 'a-1') FROM shown;
ROLLBACK TO cut;

-- But it goes if the stream has protected values that it may hold.
SELECT protect('T', '{name}');
SELECT append('a-3', 'T', '{"n": 64, "day": "d1", "name": "Ann"}'), append('a-4', 'T', '{"n": 128, "day": "d2"}');
SELECT catch_up('days');
SELECT delete_stream('a-3'), delete_stream('a-4');
SELECT catch_up('days');
SELECT days FROM shown;
SELECT consumer, key, sqlstate FROM dead_letters;
ROLLBACK TO cut;

-- redact takes it away, and nothing short of partial brings it back.
SELECT append('a-2', 'T', '{"n": 64, "day": "d1", "note": "x"}');
SELECT catch_up('days');
SELECT redact(max(position), '{data.note}') FROM events;
SELECT catch_up('sums'), catch_up('days');
TABLE shown;
SELECT consumer, key, sqlstate FROM dead_letters;
SELECT retry('days');
SELECT catch_up('days');
TABLE shown;
SELECT rebuild_key('days', 'd1', partial => true);
SELECT catch_up('days');
TABLE shown;
ROLLBACK TO cut;

-- A handler is rebuilt only with partial.
CREATE TABLE seen (position bigint);
CREATE FUNCTION see(e event) RETURNS void BEGIN ATOMIC INSERT INTO seen VALUES (e.position); END;
CREATE FUNCTION unsee() RETURNS void BEGIN ATOMIC DELETE FROM seen; END;
SELECT create_projection('seen', handler => 'see', reset => 'unsee', after => 3);
SELECT catch_up('seen');
SELECT rebuild('seen');
SELECT catch_up('seen');
SELECT truncate_stream('a-2', 3);
SELECT rebuild('seen');
SELECT rebuild('seen', partial => true);
SELECT catch_up('seen');
SELECT string_agg(position::text, ' ' ORDER BY position) FROM seen;
ROLLBACK TO cut;

-- A key cannot begin to follow what has lost its start. One that follows already keeps its row.
CREATE TABLE fans (LIKE sums INCLUDING ALL);
CREATE FUNCTION fan(s fans, e event) RETURNS fans LANGUAGE plpgsql AS $$ BEGIN
	IF e.type = 'Liked' THEN PERFORM event_store.follow(e.data->>'stream'); ELSE s.n := s.n + 1; END IF;
	RETURN s;
END $$;
SELECT create_projection('fans', 'fan', categories => '{fan}', follows => '{star}');
SELECT append('star-1', 'Sang'), append('star-1', 'Sang'), append('fan-1', 'Liked', '{"stream": "star-1"}');
SELECT catch_up('fans');
SELECT truncate_stream('star-1', 2), append('fan-2', 'Liked', '{"stream": "star-1"}');
SELECT catch_up('fans');
SELECT key, sqlstate FROM dead_letters;
SELECT rebuild_key('fans', 'fan-1');
SELECT rebuild_key('fans', 'fan-2');
SELECT rebuild_key('fans', 'fan-2', partial => true);
SELECT catch_up('fans');
SELECT * FROM fans ORDER BY 1;
ROLLBACK TO cut;

-- load needs a snapshot at or beyond the cut.
SELECT count(*) FROM load('a-1');
SELECT save_snapshot('a-1', 1, '{"n": 1}');
SELECT count(*) FROM load('a-1');
SELECT save_snapshot('a-1', 2, '{"n": 5}');
SELECT version, type FROM load('a-1');
SELECT truncate_stream('a-1', 4);
SELECT count(*) FROM load('a-1');
ROLLBACK TO cut;

-- What else holds a cut: tags, a parked key, a subscription, and protected values in a reducer.
SELECT append('b-1', 'T', tags => '{name:x}');
SELECT truncate_stream('b-1', 2);
SELECT append('a-3', 'T', '{"n": "x", "day": "d5"}'), append('a-4', 'T', '{"n": 1, "day": "d6"}');
SELECT catch_up('sums'), catch_up('days');
SELECT drop_projection('days');
SELECT truncate_stream('a-3', 2);
SELECT truncate_stream('a-4', 2);
SELECT create_subscription('relay', categories => '{a}', types => '{U}');
SELECT append('a-2', 'U', '{"n": 1}'), catch_up('sums');
SELECT truncate_stream('a-2', 5);
SELECT truncate_stream('a-2', 4);
SELECT protect('P', '{name}'), append('a-5', 'P', '{"n": 1, "name": "x"}'), append('c-1', 'P', '{"name": "y"}');
SELECT catch_up('sums');
SELECT truncate_stream('a-5', 2);
SELECT truncate_stream('c-1', 2), forget('a-5');
SELECT catch_up('sums');
SELECT truncate_stream('a-5', 2), (SELECT count(*) FROM protected_values);
ROLLBACK;

-- Digests stay, live or archived, and verify names the cut.
INSERT INTO events (stream, type) SELECT 'b-' || i % 2, 'T' FROM generate_series(1, 3000) i;
SELECT archive(older_than => '0', max_count => 2000);
SELECT position AS last, digest FROM seal() \gset
SELECT truncate_stream('b-0', 501), truncate_stream('b-1', 1201);
SELECT stream, first_version, archived_version, version FROM streams ORDER BY 1;
SELECT count(*), min(version) FROM events GROUP BY stream ORDER BY stream;
SELECT count(*) FROM events WHERE type = 'T';
SELECT stream, problem FROM verify(:last, :'digest') ORDER BY 1;
SELECT archive(older_than => '0'), delete_stream('b-0');
SELECT stream, problem FROM verify(:last, :'digest') ORDER BY 1;

-- Policies.
SELECT set_retention('b');
SELECT set_retention('b', max_age => '0');
SELECT set_retention('b', max_count => 0);
SELECT set_retention('b-1', max_count => 1);
SELECT drop_retention('b');
BEGIN;
SELECT set_retention('b', '30 days', 10), set_retention('b', max_count => 20);
TABLE retention_policies;

-- A new policy starts a new pass.
UPDATE stored_retention_policies SET last_stream = 'b-5', pass_stream_count = 5, pass_behind_count = 3;
SELECT set_retention('b', max_count => 30);
SELECT last_stream, pass_stream_count, pass_behind_count FROM stored_retention_policies;
ROLLBACK;

DROP EXTENSION event_store;
DROP SCHEMA event_store;
