-- Changing a projection: with a rebuild beside the serving revision, or with no replay at all.
CREATE EXTENSION event_store;
SET search_path = public, event_store;
\set SHOW_CONTEXT never
\pset tuples_only on
\pset format unaligned

-- One transaction keeps workers out of it.
BEGIN;
CREATE TABLE sums (id text PRIMARY KEY, n int NOT NULL DEFAULT 0);
CREATE FUNCTION once(s sums, e event) RETURNS sums RETURN ROW(s.id, s.n + (e.data->>'n')::int)::sums;
CREATE FUNCTION twice(s sums, e event) RETURNS sums RETURN ROW(s.id, s.n + 2 * (e.data->>'n')::int)::sums;
CREATE VIEW shown AS
SELECT status, revision, serving_revision, stale, parked_keys,
	(SELECT string_agg(id || '=' || n, ' ' ORDER BY id) FROM sums), state('sums', 'a-1')->'n' AS state
FROM projections WHERE name = 'sums';
SET LOCAL TimeZone = 'Asia/Tokyo';
SELECT create_projection('sums', 'once', categories => '{a}', types => '{T}');
SET LOCAL TimeZone = 'UTC';
INSERT INTO events (stream, type, data) VALUES
	('a-1', 'T', '{"n": 1}'), ('a-2', 'T', '{"n": 10}'), ('a-1', 'U', '{"n": 100}'), ('a-3', 'T', '{"n": "x"}');
SELECT catch_up('sums');
TABLE shown;
SAVEPOINT start;

-- The old function serves until the rebuild ends, and the first revision's time zone stays.
SELECT create_projection('sums', 'twice', categories => '{a}', revision => 2);
TABLE shown;
SELECT create_projection('sums', 'once', categories => '{a}', types => '{T}'),
	create_projection('sums', 'twice', categories => '{a}', revision => 2, partitions => 3, after => 99);
SELECT reducer, partitions, time_zone FROM projections;
SAVEPOINT revised;
SELECT catch_up('sums');
TABLE shown;
SELECT count(*) FROM consumers;

-- Giving up goes back, and is safe to run again.
ROLLBACK TO revised;
SELECT cancel_rebuild('sums'), cancel_rebuild('sums');
TABLE shown;

-- Once the old function is gone, the new one answers.
ROLLBACK TO revised;
DROP FUNCTION once;
TABLE shown;
SELECT finding FROM health() ORDER BY 1;

-- An event that is skipped while the rebuild has yet to reach it is skipped by both generations.
ROLLBACK TO revised;
SELECT skip('sums', 4), catch_up('sums');
TABLE shown;
SELECT key, position FROM skipped_events;

-- The next migration comes before the rebuild has ended, and must not undo it.
ROLLBACK TO revised;
SELECT create_projection('sums', 'twice', categories => '{a, b}', revision => 3, replay => false), catch_up('sums');
TABLE shown;

-- A cancelled rebuild leaves a stale projection stale.
ROLLBACK TO start;
UPDATE sums SET n = 0;
SELECT rebuild('sums');
SELECT status, stale FROM shown;
SELECT cancel_rebuild('sums');
SELECT status, stale FROM shown;

-- Without a replay, each key goes on from where it stands, parked or not, and nothing is stale.
SELECT create_projection('sums', 'twice', categories => '{a}', revision => 2, replay => false, after => 99);
SELECT append('a-1', 'U', '{"n": 1000}'), append('a-3', 'U', '{"n": 3}'), catch_up('sums');
TABLE shown;
SELECT skip('sums', 4), catch_up('sums');
TABLE shown;

-- after counts for a replay.
SELECT create_projection('sums', 'once', categories => '{a}', revision => 3, after => 4), catch_up('sums');
TABLE shown;

-- Between async and inline, with no replay.
SELECT append('a-1', 'T', '{"n": 1}');
SELECT create_projection('sums', 'once', categories => '{a}', revision => 4, mode => 'inline', replay => false);
SELECT append('a-1', 'T', '{"n": 1}');
TABLE shown;
SELECT create_projection('sums', 'once', categories => '{a}', revision => 5, replay => false);
SELECT append('a-1', 'T', '{"n": 1}'), catch_up('sums');
TABLE shown;

-- Rows that a wider filter built are still reached by an erasure.
ROLLBACK TO start;
SELECT protect('Named', '{name}');
CREATE FUNCTION merged(s jsonb, e event) RETURNS jsonb RETURN s || e.data;
SELECT create_projection('users', 'merged', categories => '{user}');
SELECT append('user-1', 'Named', '{"name": "secret"}'), append('user-1', 'Seen', '{"seen": 1}'), catch_up('users');
SELECT create_projection('users', 'merged', categories => '{user}', types => '{Seen}', revision => 2, replay => false);
SELECT forget('user-1'), catch_up('users');
SELECT state FROM users;

-- What cannot go on without a replay.
ROLLBACK TO start;
CREATE FUNCTION pg_temp.try(arguments text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('SELECT create_projection(%s)', arguments);
	RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
	RETURN SQLSTATE || ' ' || SQLERRM;
END $$;
CREATE TABLE handled (position bigint PRIMARY KEY, type text);
CREATE FUNCTION handle(e event) RETURNS void LANGUAGE sql
	BEGIN ATOMIC INSERT INTO handled VALUES (e.position + 0 * (e.data->>'n')::int, e.type); END;
CREATE FUNCTION latest(s jsonb, e event) RETURNS jsonb RETURN e.data;
CREATE FUNCTION type_of(e event) RETURNS text RETURN e.type;
SELECT pg_temp.try($$'sums', revision => 2, replay => false, $$ || rest) FROM unnest(ARRAY[
	$$handler => 'handle'$$, $$reducer => 'once', key => 'type_of'$$, $$reducer => 'once', mode => 'inline'$$]) rest;

SAVEPOINT kept;
SET LOCAL client_min_messages = warning;
DROP TABLE sums CASCADE;
CREATE TABLE sums (id text PRIMARY KEY, n int NOT NULL DEFAULT 0);
CREATE FUNCTION once(s sums, e event) RETURNS sums RETURN s;
SELECT pg_temp.try($$'sums', 'once', revision => 2, replay => false$$);
ROLLBACK TO kept;
CREATE FUNCTION clear() RETURNS void LANGUAGE sql AS 'DELETE FROM handled';
SELECT create_projection('replayed', handler => 'handle', reset => 'clear'), rebuild('replayed');
SELECT pg_temp.try($$'replayed', handler => 'handle', revision => 2$$);
ROLLBACK TO kept;

-- A handler with no reset goes on by default, with its parked event, and is never stale.
SELECT create_projection('manager', handler => 'handle', types => '{T}', partitions => 4), catch_up('manager');
CREATE OR REPLACE FUNCTION handle(e event) RETURNS void LANGUAGE sql
	BEGIN ATOMIC INSERT INTO handled VALUES (e.position, lower(e.type)); END;
SELECT status, parked_keys FROM projections WHERE name = 'manager';
SELECT pg_temp.try($$'manager', handler => 'handle', revision => 2, replay => true$$);
SELECT create_projection('manager', handler => 'handle', types => '{T, U}', partitions => 2, revision => 2);
SELECT append('a-1', 'U') > 0, append('a-3', 'U') > 0, retry('manager'), catch_up('manager');
SELECT string_agg(type, ' ' ORDER BY position) FROM handled;

-- A projection that took over a table has nothing to go back to.
SELECT create_projection('documents', 'latest'), catch_up('documents'), drop_projection('documents');
SELECT create_projection('documents', 'latest');
SELECT cancel_rebuild('documents');
ROLLBACK;

DROP EXTENSION event_store;
DROP SCHEMA event_store;
