-- Subscriptions, as one consumer sees them.
CREATE EXTENSION event_store;
SET search_path = event_store, public;
SET application_name = 'mailer';
\set SHOW_CONTEXT never

-- Receives, remembers the receipt, and shows each event as position:stream, with #attempt after 1.
CREATE FUNCTION pg_temp.take(name text, max_count int = 100, lease interval = '1 hour')
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	batch record;
BEGIN
	SELECT min(receipt::text) AS receipt, string_agg(
		position || ':' || stream || CASE WHEN attempt > 1 THEN '#' || attempt ELSE '' END, ' ') AS shown
	INTO batch FROM receive(name, max_count, lease => lease);
	IF batch.receipt IS NOT NULL THEN
		PERFORM set_config('test.receipt', batch.receipt, false);
	END IF;
	RETURN coalesce(batch.shown, 'nothing');
END $$;
CREATE FUNCTION pg_temp.receipt() RETURNS uuid RETURN current_setting('test.receipt')::uuid;

-- Takes batches until there are none, and acknowledges those without the position that kills it.
CREATE FUNCTION pg_temp.drain(name text, poison bigint = 0, max_count int = 100)
RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
	shown text;
BEGIN
	LOOP
		shown := pg_temp.take(name, max_count, '1 microsecond');
		EXIT WHEN shown = 'nothing';
		IF shown !~ ('\m' || poison || ':') THEN
			PERFORM ack(pg_temp.receipt());
		END IF;
		RETURN NEXT shown;
	END LOOP;
END $$;

SELECT count(append(stream, type))
FROM (VALUES ('a-1', 'T'), ('a-2', 'T'), ('b-1', 'T'), ('a-1', 'U'), ('a-3', 'T'), ('a-2', 'U'),
	('a-1', 'T'), ('a-4', 'T')) v (stream, type);
\pset tuples_only on
\pset format unaligned

-- A partition is leased to one receipt, which can be acknowledged in steps, and only once.
SELECT create_subscription('s', '{a}');
SELECT pg_temp.take('s', 3);
SELECT pg_temp.take('s');
SELECT name, status, position, lag_events, leases, holders FROM subscriptions;
SELECT ack(pg_temp.receipt(), 3);
SELECT ack(pg_temp.receipt(), 5);
SELECT nack(pg_temp.receipt(), 3);
SELECT ack(pg_temp.receipt(), 2);
SELECT ack(pg_temp.receipt(), 2);
SELECT subscription, partition, events, last_position, attempt, expired, role = current_user,
	pid = pg_backend_pid() FROM leases;
SELECT ack(pg_temp.receipt());
SELECT ack(pg_temp.receipt());
\echo :LAST_ERROR_SQLSTATE
SELECT position, lag_events, leases, holders FROM subscriptions;
SELECT wait_for('s', '0');

-- Rolling back gives the events back, and rows cast to events.
BEGIN;
SELECT (r::event).stream, r::event = e FROM receive('s', 2) r JOIN read_all() e USING (position);
ROLLBACK;

-- A lease that has run out is good until its events are delivered again.
SELECT pg_temp.take('s', 1, '1 microsecond');
SELECT ack(pg_temp.receipt());
SELECT pg_temp.take('s', 1, '1 microsecond');
SELECT extend_lease(pg_temp.receipt(), '1 hour');
SELECT pg_temp.take('s');
SELECT extend_lease(pg_temp.receipt(), '1 microsecond');
SELECT pg_temp.receipt() AS old \gset
SELECT pg_temp.take('s');
SELECT status, sqlstate, error, error_position FROM subscriptions;
\set VERBOSITY sqlstate
SELECT ack(:'old');
SELECT nack(:'old', 6);
SELECT extend_lease(:'old', '1s');
\set VERBOSITY default
SELECT ack(pg_temp.receipt());
SELECT status, error FROM subscriptions;

-- Declaring it again keeps its place and its leases. Pausing stops deliveries, but not acks.
SELECT pg_temp.take('s');
SELECT create_subscription('s', '{a, a}', after => 1, max_attempts => 2), pause('s');
SELECT ack(pg_temp.receipt());
SELECT wait_for('s', '0');
SELECT seek('s', 0);
SELECT pg_temp.take('s'), status, max_attempts FROM subscriptions;
SELECT resume('s');

-- nack acknowledges what came before. After the last attempt that stream alone is parked.
SELECT pg_temp.take('s', 4);
SELECT nack(pg_temp.receipt(), 2, 'no such user', '0');
SELECT status, position, error, error_position FROM subscriptions;
SELECT pg_temp.take('s');
SELECT nack(pg_temp.receipt(), 2, 'still none', '1 hour');
SELECT pg_temp.drain('s');
SELECT append('a-2', 'T');
SELECT wait_for('s', allow_parked => true);
SELECT consumer, key, position, attempts, sqlstate, error, held_events FROM dead_letters;
SELECT wait_for('s');

-- Released, it comes first and alone, and may be parked again at the same event or a later one.
SELECT append('a-1', 'T'), retry('s');
SELECT pg_temp.take('s'), nack(pg_temp.receipt(), 2, retry_after => '0');
SELECT pg_temp.take('s'), ack(pg_temp.receipt());
SELECT pg_temp.take('s'), nack(pg_temp.receipt(), 2);
SELECT key, position, attempts, error, held_events FROM dead_letters;
SELECT retry('s', 'a-2');
SELECT pg_temp.take('s'), nack(pg_temp.receipt(), 6, retry_after => '0');
SELECT pg_temp.take('s'), nack(pg_temp.receipt(), 6);
SELECT key, position, attempts, held_events FROM dead_letters;
SELECT skip('s', 6), append('a-2', 'T');
SELECT pg_temp.drain('s');
SELECT wait_for('s', '0'), (SELECT count(*) FROM parked_keys);

-- seek voids receipts and ends rests, and a skipped event stays skipped.
SELECT seek('s', 4), pg_temp.take('s', 3), seek('s', 4);
SELECT ack(pg_temp.receipt());
SELECT pg_temp.take('s', 1), nack(pg_temp.receipt(), 5, retry_after => '1 hour'), pg_temp.take('s');
SELECT seek('s', 10), pg_temp.take('s'), nack(pg_temp.receipt(), 11);
SELECT position, attempt, clock_timestamp() - now() < '30s' FROM receive('s', wait => '1 min');
SELECT drop_subscription('s'), drop_subscription('s', missing_ok => true);
\set VERBOSITY sqlstate
SELECT ack(pg_temp.receipt());
\set VERBOSITY default

-- An event that kills its consumer is narrowed down to, and parked alone.
SELECT create_subscription('killed', max_attempts => 7);
SELECT pg_temp.drain('killed', poison => 5);
SELECT key, position, attempts, sqlstate, error FROM dead_letters;
SELECT create_subscription('once', '{a}', '{T}', max_attempts => 1);
SELECT pg_temp.drain('once', poison => 2, max_count => 3);
SELECT key, position, attempts FROM dead_letters WHERE consumer = 'once';

-- Skipping a stream's only event leaves nothing to deliver, and nothing to wait for.
SELECT skip('killed', 5), append('a-9', 'T');
SELECT pg_temp.drain('killed');
SELECT wait_for('killed', '0');
SELECT drop_subscription('killed'), drop_subscription('once');

-- Partitions are leased apart, and a change of their number repeats and loses nothing.
-- The transaction keeps the workers from moving a partition, and so from changing their order.
BEGIN;
SELECT create_subscription('p', '{a}', partitions => 3);
SELECT pg_temp.take('p', 2), pg_temp.take('p', 3);
SELECT ack(pg_temp.receipt());
SELECT pg_temp.take('p', 1), create_subscription('p', '{a}', partitions => 1);
COMMIT;
SELECT ack(pg_temp.receipt());
SELECT pg_temp.drain('p');

-- Partitions that are owed nothing move on by themselves.
SELECT create_subscription('rare', types => '{Rare}', partitions => 4);
DO $$
BEGIN
	FOR i IN 1..6000 LOOP
		EXIT WHEN (SELECT position = head() FROM subscriptions WHERE name = 'rare');
		PERFORM pg_sleep(0.01);
	END LOOP;
END $$;
SELECT position, lag_events FROM subscriptions WHERE name = 'rare';

-- Archived events come like any other. Deleted ones do not, unless that is rolled back.
SELECT create_subscription('moved', '{a}', partitions => 2), pause('moved');
BEGIN;
SELECT resume('moved'), delete_stream('a-1');
SELECT pg_temp.drain('moved');
ROLLBACK;
SELECT resume('moved');
SELECT count(*) FROM pg_temp.drain('moved') d, string_to_table(d, ' ');
SELECT archive(streams => '{a-2}'), delete_stream('a-3'), seek('moved', 0);
SELECT pg_temp.drain('moved');

-- Nor does a failed event that is deleted keep its subscription retrying.
SELECT seek('p', 11), pg_temp.take('p'), nack(pg_temp.receipt(), 12, retry_after => '0');
SELECT delete_stream('a-9');
SELECT pg_temp.take('p');
SELECT status FROM subscriptions WHERE name = 'p';

-- The receipt of a released stream that is deleted meanwhile acknowledges nothing else.
BEGIN;
SELECT create_subscription('gone', '{a}', partitions => 3, max_attempts => 1);
SELECT pg_temp.take('gone', 1), nack(pg_temp.receipt(), 2);
SELECT create_subscription('gone', '{a}', partitions => 1), retry('gone');
SELECT pg_temp.take('gone'), delete_stream('a-2'), ack(pg_temp.receipt());
SELECT pg_temp.take('gone');
ROLLBACK;

-- Events come in their newest shape and with their personal fields, with partitions or without.
CREATE FUNCTION public.add_currency(data jsonb) RETURNS jsonb IMMUTABLE RETURN data || '{"currency": "EUR"}';
SELECT protect('Paid', '{payer}'), append('paid-1', 'Paid', '{"payer": "p@example.com"}');
SELECT register_event_type('Paid', 2, upcast => 'public.add_currency');
SELECT create_subscription('paid' || n, '{paid}', partitions => n) FROM generate_series(1, 2) n;
SELECT data, schema_version, ack(receipt) FROM generate_series(1, 2) n, receive('paid' || n);

-- A reason cannot bring back what was forgotten after the events were received.
SELECT create_subscription('payers', '{paid}', max_attempts => 1);
SELECT pg_temp.take('payers');
SELECT forget('paid-1');
SELECT nack(pg_temp.receipt(), head(), 'no mail for p@example.com');
SELECT error FROM dead_letters WHERE consumer = 'payers';
SELECT retry('payers'), pg_temp.take('payers'), nack(pg_temp.receipt(), head(), 'no address');
SELECT error FROM dead_letters WHERE consumer = 'payers';

-- An event that cannot be upcast ends its batch, and then parks its stream alone.
BEGIN;
CREATE FUNCTION public.share(data jsonb) RETURNS jsonb RETURN jsonb_build_object('share', 6 / (data->'n')::int);
SELECT create_subscription('shares', '{share}', after => head());
SELECT count(append('share-' || n, 'Split', jsonb_build_object('n', n))) FROM unnest('{1, 0, 2, 0, 3}'::int[]) n;
SELECT register_event_type('Split', 2, upcast => 'public.share');
COMMIT;
SELECT pg_temp.take('shares'), ack(pg_temp.receipt());
SELECT pg_temp.take('shares'), ack(pg_temp.receipt());
SELECT key, data, attempts, sqlstate, error, held_events FROM dead_letters WHERE consumer = 'shares';
SELECT retry('shares'), pg_temp.take('shares');
SELECT key, attempts, held_events FROM dead_letters WHERE consumer = 'shares';
DROP FUNCTION public.share;
SELECT retry('shares');
SELECT pg_temp.take('shares');
CREATE FUNCTION public.share(data jsonb) RETURNS jsonb RETURN data;
SELECT pg_temp.take('shares'), ack(pg_temp.receipt());
SELECT count(*) FROM dead_letters WHERE consumer = 'shares';
-- One call parks only so many.
CREATE OR REPLACE FUNCTION public.share(data jsonb) RETURNS jsonb RETURN to_jsonb(6 / (data->'n')::int);
SELECT count(append('share-x' || n, 'Split', '{"n": 0}')) FROM generate_series(1, 60) n;
SELECT pg_temp.take('shares');
SELECT count(*) FROM dead_letters WHERE consumer = 'shares';
SELECT pg_temp.take('shares');
SELECT count(*) FROM dead_letters WHERE consumer = 'shares';
DROP FUNCTION public.share;

-- Bad input.
\set VERBOSITY terse
CREATE FUNCTION pg_temp.try(command text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE 'SELECT event_store.' || command;
	RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
	RETURN SQLSTATE || ' ' || SQLERRM;
END $$;
SELECT pg_temp.try(command) FROM unnest(ARRAY[
	$$create_subscription(NULL)$$,
	$$create_subscription('x', '{a-1}')$$,
	$$create_subscription('x', types => '{}')$$,
	$$create_subscription('x', partitions => 65)$$,
	$$create_subscription('x', after => 1000)$$,
	$$create_subscription('x', max_attempts => 0)$$,
	$$create_subscription('x', max_attempts => 1001)$$,
	$$create_subscription('x', notify_channel => '')$$,
	$$create_subscription('x', notify_channel => repeat('c', 64))$$,
	$$create_subscription('p', '{b}')$$,
	$$create_subscription('x', revision => 0)$$,
	$$create_subscription('x', revision => NULL)$$,
	$$drop_subscription('x')$$,
	$$rebuild('p')$$,
	$$seek('p', -1)$$,
	$$seek('p', 1000)$$,
	$$receive('x')$$,
	$$receive('p', 0)$$,
	$$receive('p', NULL)$$,
	$$receive('p', wait => '-1s')$$,
	$$receive('p', lease => '0')$$,
	$$receive('p', lease => '61 min')$$,
	$$ack(NULL)$$,
	$$ack('00000000-0000-0000-0000-000000000000')$$,
	$$ack('7fffffff-0000-8000-8000-000000000000')$$,
	$$ack('00000004-3f00-8000-8000-000000000000')$$,
	$$nack(pg_temp.receipt(), NULL)$$,
	$$extend_lease(pg_temp.receipt(), '1 day')$$]) command;
BEGIN READ ONLY;
SELECT pg_temp.try($$receive('p')$$), pg_temp.try($$ack(pg_temp.receipt())$$);
ROLLBACK;

-- Who may do what.
CREATE ROLE regress_consumer;
SET ROLE pg_monitor;
SELECT count(*), (SELECT count(*) FROM leases) FROM subscriptions;
RESET ROLE;
SELECT grant_access('regress_consumer', 'read'), seek('p', 0);
SET ROLE regress_consumer;
SELECT pg_temp.try($$receive('p')$$), pg_temp.try($$ack(pg_temp.receipt())$$);
RESET ROLE;
SELECT grant_access('regress_consumer', 'write');
SET ROLE regress_consumer;
SELECT pg_temp.take('p', 1), (SELECT count(r::event) FROM receive('rare') r);
SELECT role FROM leases;
SELECT ack(pg_temp.receipt()), pg_temp.try($$seek('p', 0)$$);
RESET ROLE;
SELECT revoke_access('regress_consumer');
DROP ROLE regress_consumer;

SELECT count(drop_subscription(name)) FROM subscriptions;
SELECT (SELECT count(*) FROM partition_leases), (SELECT count(*) FROM subscription_definitions);
DROP EXTENSION event_store;
DROP SCHEMA event_store;
DROP FUNCTION add_currency;
