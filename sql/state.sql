CREATE EXTENSION event_store;
SET search_path = public, event_store;
\set SHOW_CONTEXT never

CREATE TABLE totals (account text PRIMARY KEY, total int NOT NULL DEFAULT 0 CHECK (total >= 0));
CREATE TABLE inline_totals (LIKE totals INCLUDING ALL);
CREATE FUNCTION total(s totals, e event) RETURNS totals LANGUAGE plpgsql AS $$
BEGIN
	IF e.type = 'Closed' THEN RETURN deleted(s); END IF;
	s.total := s.total + (e.data->>'n')::int;
	RETURN s;
END $$;
CREATE FUNCTION inline_total(s inline_totals, e event) RETURNS inline_totals
	RETURN ROW(s.account, s.total + (e.data->>'n')::int)::inline_totals;
CREATE FUNCTION document(s jsonb, e event) RETURNS jsonb
	RETURN jsonb_build_object('sum', coalesce((s->>'sum')::int, 0) + (e.data->>'n')::int,
		'key', current_key(), 'by', current_user);

-- Version n of a-1 adds n, on day n.
INSERT INTO events (stream, type, data, recorded_at)
SELECT 'a-1', CASE WHEN n % 2 = 0 THEN 'Even' ELSE 'Odd' END, jsonb_build_object('n', n),
	'2020-01-01 UTC'::timestamptz + n * interval '24 h'
FROM generate_series(1, 35) n;

CREATE ROLE state_owner;
CREATE ROLE state_reader;
GRANT CREATE ON SCHEMA public TO state_owner;
SELECT grant_access('state_owner', 'admin'), grant_access('state_reader', 'read');

-- Every mode, with no lag: no worker can see these projections yet.
BEGIN;
SELECT create_projection('async', 'total', categories => '{a}', snapshot_every => 10),
	create_projection('inline', 'inline_total', categories => '{a}', types => '{Even, Odd}',
		mode => 'inline', snapshot_every => 10);
SET ROLE state_owner;
SELECT create_projection('live', 'document', categories => '{a}', types => '{Even}', mode => 'live',
	after => (SELECT position FROM read_stream('a-1', 4, 4)), snapshot_every => 10);
RESET ROLE;
CREATE VIEW states AS
SELECT v AS at_version, state('async', 'a-1', v) AS async, state('inline', 'a-1', v)->'total' AS inline,
	state('live', 'a-1', v) AS live
FROM unnest('{0, 1, 9, 10, 11, 30, 35, 99, NULL}'::int[]) v;
CREATE VIEW snapshots AS
SELECT projection, stream, array_agg(version ORDER BY version) AS versions
FROM state_snapshots GROUP BY 1, 2 ORDER BY 1, 2;
CREATE TABLE unaided AS TABLE states;
TABLE unaided;
SELECT count(*) AS stored_rows FROM totals;

-- Snapshots change no result, and neither does the archive.
SELECT catch_up('async'), catch_up('inline'), catch_up('live');
COMMIT;
TABLE snapshots;
TABLE states EXCEPT TABLE unaided;
SELECT archive(streams => '{a-1}', max_count => 25);
TABLE states EXCEPT TABLE unaided;
SELECT d AS day, state('async', 'a-1', as_of => t)->'total' AS by_time,
	state('async', 'a-1', 15, t)->'total' AS by_both
FROM unnest('{0, 9, 10, 11, 20, 40}'::int[]) d,
	LATERAL (SELECT '2020-01-01 UTC'::timestamptz + d * interval '24 h') _ (t);

-- They are really used: doctor one, and see which states it reaches.
BEGIN;
SELECT pause('async');
UPDATE projection_snapshots SET state = '(a-1,1000)' WHERE state = '(a-1,210)';
SELECT v, state('async', 'a-1', v)->'total' AS by_version,
	state('async', 'a-1', as_of => '2020-01-01 UTC'::timestamptz + v * interval '24 h')->'total' AS by_time
FROM unnest('{19, 20, 21, 30}'::int[]) v;

-- Each of these voids them at once, so that version 20 no longer gives 1000.
SAVEPOINT doctored;
CREATE OR REPLACE FUNCTION total(s totals, e event) RETURNS totals
	RETURN ROW(s.account, s.total + 1)::totals;
SELECT state('async', 'a-1', 20), state('async', 'a-1');
SELECT catch_up('async');
SELECT state FROM projection_snapshots s JOIN consumers c ON c.id = s.consumer
WHERE name = 'async' ORDER BY version;
ROLLBACK TO doctored;
ALTER FUNCTION total SECURITY DEFINER;
SELECT state('async', 'a-1', 20);
ROLLBACK TO doctored;
ALTER TABLE totals ADD note text DEFAULT 'new';
SELECT state('async', 'a-1', 20);
ROLLBACK TO doctored;
ALTER TABLE totals ALTER total SET DEFAULT 5;
SELECT state('async', 'a-1', 20);
ROLLBACK TO doctored;
SELECT create_projection('async', 'total', categories => '{a}', snapshot_every => 10, revision => 2);
SELECT state('async', 'a-1', 20);
ROLLBACK TO doctored;
SELECT rebuild('async');
SELECT state('async', 'a-1', 20);
ROLLBACK TO doctored;
SELECT rebuild_key('async', 'a-1');
SELECT state('async', 'a-1', 20);
ROLLBACK TO doctored;
SELECT create_projection('async', 'total', categories => '{a}'), rebuild('live'), drop_projection('inline');
TABLE snapshots;
ROLLBACK;

-- The caller's own appends count. A deleted row, another category and no stream give NULL.
BEGIN;
SELECT append('a-1', 'Closed'), append('a-1', 'Odd', '{"n": 7}'), append('b-1', 'Odd', '{"n": 1}');
SELECT state('async', 'a-1', 36) AS deleted, state('async', 'a-1') AS again,
	state('async', 'b-1') AS other, state('async', 'a-0') AS missing;
ROLLBACK;

-- An event that the reducer fails on is an error until it is skipped.
BEGIN;
SELECT append('a-2', 'Other', jsonb_build_object('n', n)) FROM unnest('{1, -5, 2}'::int[]) n;
SELECT catch_up('async');
SAVEPOINT parked;
SELECT state('async', 'a-2');
ROLLBACK TO parked;
SELECT skip('async', position) FROM dead_letters;
SELECT state('async', 'a-2');
ROLLBACK;

-- Only the table objects to this event, so a snapshot has it, until the skip voids that.
BEGIN;
SELECT pause('async'), catch_up('async');
CREATE UNIQUE INDEX ON totals (total);
SELECT max(append('a-3', 'Other', jsonb_build_object('n', CASE n WHEN 2 THEN 629 ELSE 1 END)))
FROM generate_series(1, 12) n;
SELECT catch_up('async');
SELECT versions, state('async', 'a-3') FROM snapshots WHERE projection = 'async' AND stream = 'a-3';
SELECT skip('async', position) FROM dead_letters;
SELECT state('async', 'a-3');
ROLLBACK;

-- A state that grows has fewer snapshots, and one that dwarfs its events has none.
BEGIN;
CREATE FUNCTION grow(s jsonb, e event) RETURNS jsonb
	RETURN jsonb_build_object('all', concat(s->>'all', repeat('x', (e.data->>'n')::int)));
SELECT create_projection('growing', 'grow', categories => '{g}', mode => 'live', snapshot_every => 5);
INSERT INTO events (stream, type, data)
SELECT 'g-' || n, 'Grown', jsonb_build_object('n', n) FROM unnest('{20, 2000}'::int[]) n, generate_series(1, 200);
SELECT catch_up('growing');
SELECT stream, versions FROM snapshots WHERE projection = 'growing';
SELECT sum(bytes) < (SELECT sum(pg_column_size(e)) FROM stored_events e WHERE stream = 'g-20') AS lighter
FROM state_snapshots WHERE projection = 'growing';
SELECT max(append('g-20', 'Grown', '{"n": 20}')) FROM generate_series(1, 7);
SELECT catch_up('growing');
SELECT stream, versions FROM snapshots WHERE projection = 'growing';
SELECT length(state('growing', 'g-20')->>'all'), length(state('growing', 'g-2000')->>'all');
ROLLBACK;

-- A reader may ask, in a read-only transaction, and the reducer runs as its owner.
BEGIN READ ONLY;
SET LOCAL ROLE state_reader;
SELECT state('live', 'a-1'), state('async', 'a-1'), current_user;
COMMIT;
SELECT revoke_access('state_reader');
SET ROLE state_reader;
SELECT event_store.state('live', 'a-1');
RESET ROLE;

CREATE FUNCTION by_type(e event) RETURNS text RETURN e.type;
BEGIN;
SELECT create_projection('by_type', 'document', key => 'by_type');
SELECT state('by_type', 'Odd');
ROLLBACK;
SELECT state('nothing', 'a-1');
SELECT state(NULL, 'a-1');
SELECT state('live', NULL);
SELECT state('live', 'a-1', -1);

SET client_min_messages = warning;
DROP EXTENSION event_store CASCADE;
DROP TABLE totals, inline_totals, unaided;
DROP OWNED BY state_owner, state_reader;
DROP ROLE state_owner, state_reader;
