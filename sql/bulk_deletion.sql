-- Deleting many streams in one transaction does not pass what the earlier deletions have left behind.
CREATE EXTENSION event_store;
SET search_path = event_store;
\pset format unaligned
\pset tuples_only on

INSERT INTO events (stream, type) SELECT 'a-' || i, 'T' FROM generate_series(1, 3000) i;
SET statement_timeout = '3min';
DO $$ BEGIN
	WHILE NOT EXISTS (SELECT FROM position_lists WHERE list = 3 AND position > head() - 256) LOOP
		PERFORM pg_sleep(0.01);
		COMMIT;
	END LOOP;
END $$;

-- Each rewrites a chunk of types and one of times, and passes only those chunks' own old versions.
BEGIN;
SELECT pg_stat_get_xact_tuples_returned('list_chunks_in_order'::regclass) AS entries_before \gset
SELECT sum(delete_stream('a-' || i)) FROM generate_series(1, 3000) i;
SELECT pg_stat_get_xact_tuples_returned('list_chunks_in_order'::regclass) - :entries_before < 3000 * 2 * 256;
COMMIT;
SELECT count(*) FROM list_chunks WHERE list = 3;

-- A deleted event leaves about its hash, which has 32 bytes.
SELECT pg_total_relation_size('removed_events') AS bytes_before \gset
INSERT INTO events (stream, type) SELECT 'b-' || i % 500, 'T' FROM generate_series(1, 10000) i;
SELECT sum(delete_stream('b-' || i)) FROM generate_series(0, 499) i;
SELECT (pg_total_relation_size('removed_events') - :bytes_before) / 10000 BETWEEN 32 AND 56;

DROP EXTENSION event_store;
DROP SCHEMA event_store;
