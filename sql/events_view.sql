CREATE EXTENSION event_store;
SET search_path = event_store, public;

-- Half of the events are archived.
INSERT INTO events (stream, type)
SELECT CASE WHEN n % 2 = 0 THEN 'even-' ELSE 'odd-' END || n % 100, 'T' || n % 3
FROM generate_series(1, 5000) n;
SELECT archive('0', max_count => 2500);
ANALYZE stored_events, stored_streams;

CREATE FUNCTION public.plan(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
	RETURN QUERY EXECUTE 'EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF, SUMMARY OFF) ' || query;
END $$;
-- The rows that a query's scans gave and threw away, and its sorts. Versions differ in the rest,
-- and in whether they round the rows of a loop.
CREATE FUNCTION public.work(query text) RETURNS SETOF text LANGUAGE sql AS $$
	SELECT regexp_replace(ltrim(line, ' >-'), 'rows=[\d.]+', concat('rows=', round(per_loop::float8)))
	FROM plan(query) line, substring(line, 'rows=([\d.]+)') per_loop
	WHERE line ~ 'Foreign Scan|Narrowed|Direction|Removed|Sort \('
$$;

SELECT work($$SELECT * FROM events WHERE stream = 'odd-1' AND version > 45 ORDER BY version DESC$$);
SELECT work($$SELECT * FROM events WHERE 2490 < position AND position <= 2510::smallint$$);
SELECT work($$SELECT * FROM events WHERE position IN (4000, 7, 7, NULL, -1) ORDER BY position$$);
SELECT work($$SELECT * FROM events WHERE category(stream) = 'odd' AND type IN ('T0', 'T1')$$);
SELECT work($$SELECT * FROM events WHERE stream IN ('odd-1', 'even-2') ORDER BY position$$);
SELECT work($$SELECT * FROM events ORDER BY position DESC LIMIT 10$$);
SELECT work($$SELECT min(position) FROM events$$);
SELECT work($$SELECT * FROM (VALUES (1), (4000), (7)) v (p) JOIN events ON position = p$$);
SELECT count(*) FROM (VALUES (1), (4000), (NULL)) v (p) JOIN events ON position = p;
SELECT work($$SELECT * FROM (VALUES ('odd-1'), ('none')) v (s) LEFT JOIN events ON stream = s$$);

-- A position that the feed gives is asked for once, and not for each row.
SELECT work($$SELECT * FROM events WHERE position > position_at('infinity') - 3$$);
SELECT work($$SELECT * FROM events WHERE position BETWEEN position_at('-infinity') AND head() / 1000$$);
SELECT work($$SELECT * FROM events WHERE head() = position$$);
SELECT work($$SELECT * FROM events WHERE stream = 'odd-1' AND position <= head() / 2 ORDER BY position DESC$$);
SELECT work($$SELECT * FROM (VALUES (now()), (NULL), ('infinity')) v (t)
	JOIN events ON position = position_at(coalesce(t, '-infinity'))$$);
SELECT count(*) FROM plan($$SELECT * FROM events WHERE position > head()$$) line WHERE line ~ 'Filter';
-- Other volatile functions are still called for each row.
SELECT work($$SELECT * FROM events WHERE position > 4990 AND position > head() - 3 + (random() * 0)::int$$);

-- What the cursor cannot stand in for is left to the executor.
SELECT count(*) FROM events WHERE position <> 5 AND position < 10.5;
SELECT count(*) FROM events WHERE position = version;
SELECT count(*) FROM events WHERE position = ALL ('{}') AND stream < 'f';
SELECT count(*) FROM events WHERE position = 1 OR stream = 'even-2';

-- Values that no event can have.
SELECT count(*) FROM events WHERE position > 9223372036854775807;
SELECT count(*) FROM events WHERE position < -9223372036854775807 - 1;
SELECT count(*) FROM events WHERE position > -5 AND version <= 9223372036854775807;
SELECT count(*) FROM events WHERE category(stream) = 'odd-1';
SELECT count(*) FROM events WHERE stream = repeat('x', 100000);
SELECT count(*) FROM events WHERE stream = ANY ('{}');
SELECT count(*) FROM events WHERE stream = ANY ('{{odd-1, NULL}, {odd-1, ""}}');

-- Parameters, rescans and cursors.
SET plan_cache_mode = force_generic_plan;
PREPARE page(text, bigint) AS
SELECT position FROM events WHERE stream = $1 AND position > $2 ORDER BY position LIMIT 2;
EXECUTE page('odd-1', 2400);
EXECUTE page(NULL, 0);
SELECT s, (SELECT max(position) FROM events WHERE stream = s) FROM unnest('{odd-1, x, even-2}'::text[]) s;
BEGIN;
DECLARE c SCROLL CURSOR FOR SELECT position FROM events WHERE position > 2498 ORDER BY position;
FETCH 1 FROM c;
SELECT archive('0');
FETCH 2 FROM c;
FETCH BACKWARD 1 FROM c;
COMMIT;

-- A statement does not read what it appends.
INSERT INTO events (stream, type) SELECT stream, type FROM events WHERE stream = 'odd-1';
SELECT stream_version('odd-1');

-- An id finds its event, whether it was given or generated, and is live or archived.
SELECT append('given-1', 'Archived', '{}', id => '00000000-0000-4000-8000-000000000001');
SELECT archive('0') > 0 AS archived;
SELECT append('given-1', 'Live', '{}', id => '00000000-0000-4000-8000-000000000002');
SELECT append('given-1', 'Generated', '{}');
CREATE TEMP TABLE ids AS SELECT id FROM events WHERE stream = 'given-1' OR position = 7;
ANALYZE ids;
SELECT stream, type FROM events WHERE id = ANY (ARRAY(TABLE ids)) ORDER BY position DESC;
SELECT work($$SELECT * FROM events WHERE id = ANY (ARRAY(TABLE ids)) ORDER BY position DESC$$);
SELECT work($$SELECT * FROM ids JOIN events USING (id)$$);
SELECT work($$SELECT * FROM events WHERE stream = 'odd-1' AND '00000000-0000-4000-8000-000000000002' = id$$);
SELECT work($$SELECT * FROM events WHERE id IN ('00000000-0000-4000-8000-000000000003', NULL)$$);
-- This one only looks like the generated id of position 7.
SELECT work($$SELECT * FROM events WHERE id = '00000000-0000-7000-8000-00001c000000'$$);
SELECT count(*) FROM events WHERE id < '00000000-0000-4000-8000-000000000003';
DROP TABLE ids;

-- Only the view can be read, and the scan serves no table of another shape.
\set VERBOSITY sqlstate
CREATE ROLE regress_view_reader;
SELECT grant_access('regress_view_reader', 'read');
SET ROLE regress_view_reader;
SELECT count(*) FROM events;
SELECT count(*) FROM event_scan;
SELECT archived_events FROM storage;
SELECT count(*) FROM archive_policies;
SELECT archive('0');
SELECT delete_stream('odd-1');
RESET ROLE;
CREATE FOREIGN TABLE public.other (position text) SERVER event_store_events;
TABLE other;

DROP FOREIGN TABLE other;
DROP FUNCTION work, plan;
RESET search_path;
DROP EXTENSION event_store;
DROP OWNED BY regress_view_reader;
DROP ROLE regress_view_reader;
