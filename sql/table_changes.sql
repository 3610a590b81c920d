-- What a DBA does to the store's tables is honoured or refused, never bypassed.
CREATE EXTENSION event_store;
SET search_path = event_store, public;
\set VERBOSITY terse
SELECT append('a-1', 'T', '{"n": 1}');

-- Indexes are kept up, and enforced.
CREATE UNIQUE INDEX by_number ON stored_events ((data->>'n')) WHERE type = 'T';
CREATE INDEX CONCURRENTLY by_data ON stored_events USING gin (data);
CREATE INDEX by_creation ON stored_streams (created_at);
SELECT append_batch('b-1', '[{"type": "T", "data": {"n": 2}}, {"type": "U", "data": {"n": 2}}]');
SELECT append('c-1', 'T', '{"n": 2}');
SET enable_seqscan = off;
EXPLAIN (COSTS OFF) SELECT count(*) FROM stored_events WHERE data @> '{"n": 2}';
SELECT count(*) FROM stored_events WHERE data @> '{"n": 2}';
SELECT count(*) FROM stored_streams WHERE created_at > '-infinity';
RESET enable_seqscan;
DROP INDEX by_number, by_data, by_creation;

-- Maintenance that replaces files or indexes goes unnoticed.
REINDEX TABLE CONCURRENTLY stored_events;
SELECT append('a-1', 'T', expected_version => 1);
VACUUM FULL stored_events, stored_streams;
SELECT append('a-1', 'T', expected_version => 2);

-- Storage can be tuned.
ALTER TABLE stored_events SET (fillfactor = 95), ALTER data SET STATISTICS 0, ALTER data SET COMPRESSION pglz;

-- Anything else is refused when it is tried.
CREATE FUNCTION pg_temp.nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE FUNCTION pg_temp.append_after(change text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE change;
	PERFORM append('a-1', 'T');
	RAISE 'appended';
EXCEPTION WHEN OTHERS THEN
	RETURN SQLSTATE || ' ' || SQLERRM;
END $$;
CREATE TEMPORARY TABLE changes AS SELECT unnest(ARRAY[
	'CREATE TRIGGER t BEFORE INSERT ON stored_events FOR EACH ROW EXECUTE FUNCTION pg_temp.nothing()',
	'CREATE TRIGGER t AFTER INSERT ON stored_streams EXECUTE FUNCTION pg_temp.nothing()',
	'CREATE RULE r AS ON INSERT TO stored_events DO INSTEAD NOTHING',
	'ALTER TABLE stored_events ADD CHECK (version > 0)',
	'ALTER TABLE stored_events ADD FOREIGN KEY (stream) REFERENCES stored_streams',
	'ALTER TABLE stored_events ADD tenant int DEFAULT 1',
	'ALTER TABLE stored_events ENABLE ROW LEVEL SECURITY',
	'ALTER INDEX stored_events_by_stream RENAME TO other',
	'ALTER TABLE stored_streams RENAME TO other']) AS change;
SELECT pg_temp.append_after(change) FROM changes;
SELECT pg_temp.append_after(change) FROM unnest(ARRAY[
	'ALTER TABLE stored_streams ALTER created_at TYPE text',
	'ALTER TABLE stored_events SET UNLOGGED',
	'ALTER TABLE stored_events RENAME data TO body',
	'ALTER TABLE stored_events SET SCHEMA public',
	'ALTER SCHEMA event_store RENAME TO other',
	'ALTER SEQUENCE position_counter CACHE 10',
	'DROP INDEX stored_events_by_stream',
	'DROP TRIGGER append_only ON stored_events',
	'TRUNCATE checkpoints',
	'CREATE UNIQUE INDEX ON checkpoints (consumer)',
	'CREATE INDEX stored_events_by_size ON stored_events (length(type))',
	'CREATE TABLE public.child () INHERITS (stored_events)',
	'CREATE TABLE public.notes (stream text COLLATE "C" REFERENCES stored_streams)']) change;

-- So is a change to the types of its rows, or to the name of a type or function.  Yours can be changed.
SELECT pg_temp.append_after(change) FROM unnest(ARRAY[
	'ALTER TYPE event ALTER ATTRIBUTE version TYPE text',
	'ALTER TYPE delivery ADD ATTRIBUTE note text',
	'ALTER TYPE event RENAME ATTRIBUTE data TO body',
	'ALTER TYPE event RENAME TO other',
	'ALTER DOMAIN file_text SET SCHEMA public',
	'ALTER FUNCTION mend_counters RENAME TO other',
	'ALTER ROUTINE head SET SCHEMA public',
	'CREATE EXTENSION event_store_message_db; ALTER TYPE message_store.message DROP ATTRIBUTE id',
	'ALTER FUNCTION missing() RENAME TO other']) change;
BEGIN;
CREATE TYPE public.mine AS (n int);
ALTER TYPE mine ADD ATTRIBUTE note text;
ALTER TYPE mine RENAME TO other;
ALTER FUNCTION pg_temp.nothing RENAME TO other;
ROLLBACK;

-- A restore may turn the triggers off and on.  They come back as strong as they were.
ALTER TABLE stored_events DISABLE TRIGGER ALL;
SELECT finding, command FROM health();
ALTER TABLE stored_events ENABLE TRIGGER ALL;
SELECT tgname, tgenabled FROM pg_trigger WHERE tgrelid = 'stored_events'::regclass ORDER BY 1;

-- A superuser can insist, as with the catalogs.  Then appends stop until the change is undone.
SET allow_system_table_mods = on;
SELECT pg_temp.append_after(change) FROM changes;

-- Reads go on, unless they would bypass a policy.
ALTER TABLE stored_events ADD tenant int;
SELECT count(*) FROM read_all();
ALTER TABLE stored_events DROP tenant, ENABLE ROW LEVEL SECURITY;
SELECT count(*) FROM read_all();
ALTER TABLE stored_events DISABLE ROW LEVEL SECURITY;
SELECT append('a-1', 'T'), append_batch('a-1', '[{"type": "T"}, {"type": "T"}]');

-- A position is never drawn behind the readers, even where it would fill a hole.
SELECT setval('position_counter', 3);
SELECT append('a-1', 'T');
SELECT least(position, 10) AS position, stream, version FROM read_all();

DROP EXTENSION event_store;
DROP SCHEMA event_store;
