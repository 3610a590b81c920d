CREATE EXTENSION event_store;
SET search_path = event_store, public;
SET timezone = 'UTC';
\set VERBOSITY sqlstate

-- Bad calls.
SELECT archive();
SELECT archive(max_count => 5);
SELECT archive('-1 day');
SELECT archive(categories => '{account-1}');
SELECT archive(streams => '{NULL}');
SELECT archive('0', max_count => -1);
BEGIN READ ONLY;
SELECT archive('0');
ROLLBACK;
SELECT archive('0') AS of_an_empty_store;

-- 2,000 events in 20 interleaved streams of two categories, one an hour, and some odd ones.
INSERT INTO events (stream, type, data, recorded_at)
SELECT CASE WHEN n % 2 = 0 THEN 'even-' ELSE 'odd-' END || n % 20, 'T' || n % 3,
	jsonb_build_object('n', n), timestamptz '2020-01-01' + n * interval '1 hour'
FROM generate_series(1, 2000) n;
INSERT INTO events (stream, type, data, metadata, id, recorded_at, schema_version, tags) VALUES
	('rare', 'Ünï', '{"a": [1.50, null, {"b": "ü"}]}', '{}', NULL, '4713-01-01 BC', 2147483647, '{}'),
	('rare', 'Far', '{}', NULL, 'ffffffff-ffff-ffff-ffff-ffffffffffff', now() + '4 min', 1, '[5:6]={x,y}'),
	('rare', 'Large', jsonb_build_object('text', repeat('abc', 500000)), NULL, NULL, '2020-01-01', 1, NULL);
CREATE TABLE public.original AS TABLE events;
CREATE VIEW public.differences AS
SELECT count(*) AS differences, (SELECT count(*) FROM stored_events) AS live,
	(SELECT archived_events FROM storage) AS archived
FROM (SELECT e::text FROM events e) e FULL JOIN (SELECT o::text FROM original o) o ON e.e = o.o
WHERE e.e IS NULL OR o.o IS NULL;

-- Filters combine, and the oldest events go first.
SELECT archive(categories => '{}'), archive(streams => '{missing}'), archive('0', max_count => 0);
SELECT archive(streams => '{even-2, odd-3, even-2}', max_count => 5);
SELECT archive(categories => '{odd}', streams => '{even-4, odd-5}');
SELECT archive(now() - '2020-01-05 04:30', '{even}') AS up_to_hour_100;
SELECT stream, version, archived_version FROM streams WHERE stream ~ '-[2-5]$' ORDER BY 1;
TABLE differences;

-- An old event stays behind a young one of its stream.
SELECT archive('1 day', '{rare}');
SELECT archive(streams => '{rare}');
SELECT archive('0');
SELECT archive('0') AS again;
TABLE differences;

-- Archiving a stream at a time leaves full segments, and so does archiving an event at a time.
SELECT lane, count(*) <= 8 AS few, sum(event_count) FROM archived_segments WHERE lane < 2 GROUP BY 1 ORDER BY 1;
DO $$
BEGIN
	FOR i IN 1..300 LOOP
		PERFORM append('drip-1', 'T');
		COMMIT;
		PERFORM archive(categories => '{drip}');
	END LOOP;
END $$;
SELECT event_count FROM archived_segments WHERE lane = 3 ORDER BY last_position;
SELECT first_version, last_version FROM archived_runs WHERE stream_key = 2004 ORDER BY 1;
SELECT count(*), min(version), max(version) FROM read_stream('drip-1', 250, 260, backward => true);

-- The caller's own appends are not settled.
BEGIN;
SELECT append('own-1', 'T'), archive('0');
ROLLBACK;

-- An archived stream keeps its version and its clock.
SELECT append('even-2', 'T', expected_version => 0);
SELECT append('even-2', 'T', expected_version => 100);
SELECT append('future-1', 'T');
INSERT INTO events (stream, type, recorded_at) VALUES ('future-1', 'T', now() + '4 min');
SELECT archive(streams => '{future-1}');
SELECT append('future-1', 'T');
SELECT count(*), count(DISTINCT recorded_at) AS times FROM read_stream('future-1', 2);

-- Retries and reused ids, given and generated.
\set batch '[{"type": "A", "id": "00000000-0000-0000-0000-000000000001"}, {"type": "B", "id": "00000000-0000-0000-0000-000000000002"}]'
SELECT append_batch('ids-1', :'batch', 0);
SELECT archive(streams => '{ids-1}');
SELECT append_batch('ids-1', :'batch', 0) AS retried, append_batch('ids-1', :'batch') AS again;
SELECT append('ids-1', 'A', id => '00000000-0000-0000-0000-000000000001');
SELECT append('ids-2', 'B', id => '00000000-0000-0000-0000-000000000002');
SELECT append('ids-2', 'B', id => id) FROM original WHERE position = 7;

-- Closing.
SELECT close_stream('missing');
SELECT close_stream('ids-1', 1);
SELECT close_stream('ids-1', 2), close_stream('ids-1');
SELECT append('ids-1', 'C');
SELECT append_batch('ids-1', :'batch', 0) AS retried;

-- Deleting removes live and archived events, with their ids and tags.
SELECT delete_stream('missing');
SELECT delete_stream('even-2'), delete_stream('ids-1'), delete_stream('rare');
SELECT delete_stream('even-2') AS again, close_stream('even-2');
SELECT stream, version, archived_version, status, stream_version(stream)
FROM streams WHERE status <> 'open' ORDER BY 1;
SELECT count(*) FROM read_stream('even-2');
SELECT stream, count(*) FROM (TABLE original EXCEPT TABLE events) gone GROUP BY 1 ORDER BY 1;
SELECT (SELECT count(*) FROM archived_chunks) AS chunks, (SELECT count(*) FROM stored_tags) AS tags;
SELECT append('even-2', 'T');
SELECT append_batch('ids-1', :'batch', 0);
SELECT append_batch('ids-2', :'batch', 0) AS with_freed_ids;

-- Policies.
SELECT set_archive_policy('odd-1', '1 day');
SELECT set_archive_policy('odd', '-1 day');
SELECT set_archive_policy('odd', NULL);
SELECT set_archive_policy('odd', '1 day'), set_archive_policy('odd', '1 month');
SELECT category, older_than, archived_events, lag_time FROM archive_policies;
SELECT drop_archive_policy('odd');
SELECT drop_archive_policy('odd');

-- The archive's tables are history too.
DELETE FROM archived_segments;
TRUNCATE archived_runs;
UPDATE archived_chunks SET block = 1;

-- Damage is reported, and only by reads that need the damaged segment.
\set VERBOSITY default
\set SHOW_CONTEXT never
SELECT append('damaged-1', 'T');
SELECT archive(streams => '{damaged-1}');
SELECT lane FROM archived_categories WHERE category = 'damaged' \gset
ALTER TABLE archived_segments DISABLE TRIGGER append_only;
ALTER TABLE archived_runs DISABLE TRIGGER append_only;
UPDATE archived_segments SET body = set_bit(body, 100, 1 - get_bit(body, 100)) WHERE lane = :lane;
SELECT count(*) FROM events;
\echo :SQLSTATE
SELECT count(*) FROM events WHERE stream = 'odd-1';
SELECT count(*) FROM events WHERE position BETWEEN 11 AND 20;
SELECT count(*) FROM events WHERE category(stream) = 'odd';
SELECT count(*) FROM (SELECT FROM events ORDER BY position LIMIT 10) first;
UPDATE archived_segments SET body = (SELECT body FROM archived_segments WHERE lane = 3 LIMIT 1)
WHERE lane = :lane;
SELECT count(*) FROM read_stream('damaged-1');
DELETE FROM archived_segments WHERE lane = :lane;
SELECT count(*) FROM read_stream('damaged-1');
UPDATE archived_runs SET positions = '\x80' WHERE stream_key = 1;
SELECT count(*) FROM read_stream('odd-1');

DROP VIEW differences;
DROP TABLE original;
RESET search_path;
DROP EXTENSION event_store;
