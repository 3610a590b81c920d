-- INSERT and COPY append; nothing else changes history.
CREATE EXTENSION event_store;
SET search_path = event_store, public;
\set VERBOSITY sqlstate

INSERT INTO events (stream, type) VALUES ('a-1', 'A'), ('b-1', 'A'), ('a-1', 'B')
RETURNING position, stream, version, data, schema_version, id IS NOT NULL AS has_id;
COPY events (stream, version, type, data, metadata, schema_version, tags) FROM stdin;
a-1	3	C	{"n": 1}	{"m": 1}	2	{x,y}
c-1	\N	A	{}	\N	\N	\N
\.
SELECT stream, version, type, data, metadata, schema_version, tags FROM read_all(3);

-- A statement does not read its own rows.
INSERT INTO events (stream, type) SELECT stream, type FROM events WHERE stream = 'a-1';
SELECT stream_version('a-1');

-- A row with an id can be loaded again.
INSERT INTO events (stream, type, id) SELECT 'd-1', 'A', '00000000-0000-0000-0000-000000000001'
FROM generate_series(1, 2) RETURNING position, version;

-- Imported times may go back. The store's own never do, even after a time in the future.
INSERT INTO events (stream, type, recorded_at)
VALUES ('t-1', 'A', '2001-01-01'), ('t-1', 'B', '2000-01-01'), ('t-1', 'C', now() + '4 min'), ('t-1', 'D', NULL)
RETURNING version, CASE WHEN version < 3 THEN recorded_at - '2000-01-01' ELSE recorded_at - now() END AS offset;
-- 22023: further ahead than any clock.
INSERT INTO events (stream, type, recorded_at) VALUES ('t-1', 'E', now() + '1 hour');

SELECT count(*) FROM events;

-- VE001: a version must be the next one. One bad row undoes the statement.
INSERT INTO events (stream, version, type) VALUES ('a-1', 6, 'A');
COPY events (stream, version, type) FROM stdin;
e-1	1	A
e-1	3	A
\.
-- 22023
INSERT INTO events (stream, version, type) VALUES ('e-1', 0, 'A');
INSERT INTO events (position, stream, type) VALUES (99, 'e-1', 'A');
INSERT INTO events (stream, type, recorded_at) VALUES ('e-1', 'A', '-infinity');
INSERT INTO events (stream, type, data) VALUES ('e-1', 'A', '[]');
-- 22004
INSERT INTO events (type) VALUES ('A');
INSERT INTO events (stream) VALUES ('e-1');
INSERT INTO events (stream, type, data) VALUES ('e-1', 'A', NULL);

-- VE006, whether or not a row matches.
UPDATE events SET data = '{}';
DELETE FROM events WHERE false;
TRUNCATE events;
UPDATE stored_events SET data = '{}';
DELETE FROM stored_events;
TRUNCATE stored_events;
UPDATE stored_streams SET status = 'c';
DELETE FROM stored_streams;
TRUNCATE stored_streams;
UPDATE streams SET stream = 'x-1';
DELETE FROM streams;

-- Turning triggers off neither opens the tables (VE006) nor discards new rows (55000).
SET session_replication_role = replica;
DELETE FROM stored_events;
TRUNCATE stored_streams;
INSERT INTO events (stream, type) VALUES ('e-1', 'A');
COPY events (stream, type) FROM stdin;
e-1	A
\.
RESET session_replication_role;
SELECT count(*) FROM events;

-- Between two rows of a statement, the transaction may append to their stream, undo that, or close it.
CREATE FUNCTION public.meddle(n int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	IF n IN (4, 7) THEN PERFORM append('m-1', 'Between'); END IF;
	IF n = 7 THEN RAISE 'undone'; END IF;
	IF n = 14 THEN PERFORM close_stream('m-1'); END IF;
	RETURN 'Row' || n;
EXCEPTION WHEN raise_exception THEN
	RETURN 'Row' || n;
END $$;
INSERT INTO events (stream, type) SELECT 'm-1', meddle(n) FROM generate_series(1, 8) n RETURNING version, type;
INSERT INTO events (stream, type) SELECT 'm-1', meddle(n) FROM generate_series(11, 14) n;
DROP FUNCTION meddle;

-- So may an inline projection's handler.
CREATE FUNCTION public.echo(e event) RETURNS void LANGUAGE sql AS $$ SELECT append(e.stream, 'Echo') $$;
SELECT create_projection('echo', handler => 'echo', types => '{Call}', mode => 'inline');
INSERT INTO events (stream, type) SELECT 'n-1', unnest('{A, B, Call, C}'::text[]) RETURNING version, type;
SELECT drop_projection('echo');
DROP FUNCTION echo;

-- A table that is merely called events is left alone.
CREATE TABLE public.events ();
TRUNCATE public.events;
DROP TABLE public.events;

DROP EXTENSION event_store;
DROP SCHEMA event_store;
