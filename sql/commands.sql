CREATE EXTENSION event_store;
SET search_path = public, event_store;
\pset tuples_only on
\pset format unaligned
\set SHOW_CONTEXT never

-- The sequence counts the reducer's calls. Live projections have no worker that would call it too.
CREATE SEQUENCE calls;
CREATE FUNCTION amount_of(e event) RETURNS int LANGUAGE sql RETURN (e.data->>'amount')::int;
CREATE FUNCTION total(s jsonb, e event) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
	PERFORM nextval('calls');
	RETURN jsonb_build_object('total', coalesce((s->>'total')::int, 0) + coalesce(amount_of(e), 0));
END $$;
SELECT create_projection('totals', 'total', categories => '{account}', types => '{Paid}', mode => 'live');
CREATE FUNCTION pay(stream text, amount int) RETURNS bigint LANGUAGE sql
	RETURN append(stream, 'Paid', jsonb_build_object('amount', amount));
CREATE FUNCTION locked(stream text, OUT state jsonb, OUT folded bigint) LANGUAGE plpgsql AS $$
BEGIN
	PERFORM setval('calls', 1);
	state := lock_state('totals', stream);
	folded := currval('calls') - 1;
END $$;

-- Absent, open, closed and deleted streams. A lock leaves no stream behind.
SELECT lock_stream('account-0'), lock_state('totals', 'account-0') IS NULL;
SELECT count(*) FROM streams;
SELECT pay('account-1', 1), pay('account-1', 2), pay('account-2', 5), pay('account-3', 7), pay('other-1', 1);
SELECT close_stream('account-2'), lock_state('totals', 'account-3');
SELECT delete_stream('account-3');
SELECT s, lock_stream(s), lock_state('totals', s) FROM unnest('{account-1, account-2, account-3, other-1}'::text[]) s;

-- A lock holds back no feed, and a transaction writes one row for it however often it locks.
BEGIN;
SELECT pg_stat_get_xact_tuples_updated('stored_streams'::regclass) AS updated,
	pg_stat_get_xact_tuples_inserted('stored_streams'::regclass) AS inserted \gset
SELECT max(lock_stream('account-' || n % 2)) FROM generate_series(1, 100) n;
SELECT pg_stat_get_xact_tuples_updated('stored_streams'::regclass) - :updated,
	pg_stat_get_xact_tuples_inserted('stored_streams'::regclass) - :inserted;
SELECT count(*) FROM open_appends;
COMMIT;

-- A session folds each event once, even if the command goes on to fail.
SELECT max(pay('account-4', 1)) FROM generate_series(1, 100);
BEGIN;
SELECT * FROM locked('account-4');
ROLLBACK;
SELECT * FROM locked('account-4');
SELECT pay('account-4', 1), append('account-4', 'Noted');
SELECT * FROM locked('account-4');
SELECT archive(streams => '{account-4}');
SELECT * FROM locked('account-4');

-- What it knew of events that were rolled back is not used, though their versions come again.
BEGIN;
SELECT pay('account-4', 1000);
SELECT * FROM locked('account-4');
ROLLBACK;
SELECT pay('account-4', 1);
SELECT * FROM locked('account-4');

-- Nor what it knew under other code, be that only a function which the reducer calls.
CREATE OR REPLACE FUNCTION amount_of(e event) RETURNS int LANGUAGE sql RETURN 2 * (e.data->>'amount')::int;
SELECT * FROM locked('account-4');
CREATE TABLE rate AS SELECT 3 AS factor;
CREATE OR REPLACE FUNCTION amount_of(e event) RETURNS int LANGUAGE sql
	RETURN (TABLE rate) * (e.data->>'amount')::int;
SELECT * FROM locked('account-4');
BEGIN;
UPDATE rate SET factor = 4;
SELECT rebuild('totals');
SELECT * FROM locked('account-4');
ROLLBACK;
SELECT * FROM locked('account-4');
UPDATE rate SET factor = 1;
SELECT rebuild('totals');
SELECT * FROM locked('account-4');

-- Nor what has been forgotten.
SELECT protect('Paid', '{amount}');
SELECT pay('account-4', 50);
SELECT state FROM locked('account-4');
SELECT forget('account-4');
SELECT state FROM locked('account-4');

-- A row reducer, whose table is not trusted, and whose snapshots are used.
CREATE TABLE counts (stream text PRIMARY KEY, events int NOT NULL DEFAULT 0);
CREATE FUNCTION count_event(s counts, e event) RETURNS counts LANGUAGE sql
	AS $$ SELECT CASE e.type WHEN 'Gone' THEN deleted(s) ELSE ROW(s.stream, s.events + 1)::counts END $$;
SELECT create_projection('counts', 'count_event', categories => '{box}', snapshot_every => 10);
SELECT max(append('box-1', 'Filled')) FROM generate_series(1, 20);
SELECT catch_up('counts') >= 0;
UPDATE counts SET events = -1;
SELECT lock_state('counts', 'box-1');
SELECT append('box-1', 'Gone'), lock_state('counts', 'box-1') IS NULL;
SELECT append('box-1', 'Filled'), lock_state('counts', 'box-1');
ALTER TABLE counts ADD note text DEFAULT 'new';
CREATE OR REPLACE FUNCTION count_event(s counts, e event) RETURNS counts LANGUAGE sql RETURN s;
SELECT lock_state('counts', 'box-1');
ALTER TABLE counts ALTER note SET DEFAULT 'newer';
SELECT lock_state('counts', 'box-1');

-- Refusals.
SELECT lock_stream(NULL);
SELECT lock_stream('');
SELECT lock_state('none', 'account-1');
BEGIN READ ONLY;
SELECT lock_state('totals', 'account-1');
ROLLBACK;
CREATE FUNCTION locking(s jsonb, e event) RETURNS jsonb LANGUAGE sql RETURN to_jsonb(lock_stream(e.stream));
SELECT create_projection('locking', 'locking', mode => 'live');
SELECT state('locking', 'account-1');

-- Causes. The inline handler answers what the async one appends, in the middle of its work.
CREATE FUNCTION answer(e event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	IF e.type = 'Second' THEN
		PERFORM append('reply-' || (e.data->>'n'), 'Third');
	ELSE
		PERFORM append('step-1', 'Second', e.data);
		INSERT INTO events (stream, type, metadata) VALUES ('reply-' || (e.data->>'n'), 'Own', e.data->'give');
	END IF;
END $$;
SELECT create_projection('first', handler => 'answer', categories => '{start}'),
	create_projection('second', handler => 'answer', categories => '{step}', mode => 'inline');
BEGIN;
SELECT append('start-1', 'First', '{"n": 1, "give": {"by": "x"}}');
SELECT append('start-2', 'First', '{"n": 2, "give": {"causation_id": null}}', metadata => '{"correlation_id": 7}');
SELECT append('start-3', 'First', '{"n": 3, "give": {"$value": [1]}}', metadata => '{"correlation_id": null}');
SELECT append('start-4', 'First', '{"n": 4, "give": {"correlation_id": "mine"}}');
SELECT catch_up('first');
SELECT append('reply-5', 'Unprompted');
COMMIT;
SELECT e.stream, e.type, (
	SELECT jsonb_object_agg(key, coalesce(to_jsonb(named.stream || ' ' || named.type), value))
	FROM jsonb_each(e.metadata) LEFT JOIN events named ON to_jsonb(named.id) = value)
FROM events e WHERE category(stream) IN ('step', 'reply') ORDER BY position;

SET client_min_messages = warning;
DROP EXTENSION event_store CASCADE;
DROP TABLE counts, rate;
DROP SEQUENCE calls;
DROP FUNCTION locked;
