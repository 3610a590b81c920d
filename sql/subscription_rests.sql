-- A stream that fails rests alone, and a revision changes the filter from where a subscription stands.
CREATE EXTENSION event_store;
SET search_path = event_store, public;
\set SHOW_CONTEXT never
\pset tuples_only on
\pset format unaligned

-- Receives, remembers the receipt, and shows each event as position:stream, with #attempt after 1.
CREATE FUNCTION pg_temp.take(max_count int = 100, lease interval = '1 hour') RETURNS text
LANGUAGE sql AS $$
	SELECT coalesce(string_agg(position || ':' || stream || coalesce('#' || nullif(attempt, 1), ''), ' '),
		'nothing') || left(set_config('test.receipt', min(receipt::text), false), 0)
	FROM receive('s', max_count, lease => lease)
$$;
CREATE FUNCTION pg_temp.receipt() RETURNS uuid RETURN current_setting('test.receipt')::uuid;
CREATE FUNCTION pg_temp.finish() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
	shown text;
BEGIN
	LOOP
		shown := pg_temp.take();
		EXIT WHEN shown = 'nothing';
		PERFORM ack(pg_temp.receipt());
		RETURN NEXT shown;
	END LOOP;
END $$;

SELECT count(append(stream, type))
FROM (VALUES ('a-1', 'T'), ('a-2', 'T'), ('a-1', 'U'), ('b-1', 'T'), ('a-3', 'T'), ('a-2', 'U')) v (stream, type);

-- Each case is a transaction, which keeps the workers from moving the checkpoint.
-- A nack holds back its own stream, and shows as lag but not as a dead letter.
BEGIN;
SELECT create_subscription('s', '{a}');
SELECT pg_temp.take(), nack(pg_temp.receipt(), 1, '429', '1 hour');
SELECT pg_temp.finish();
SELECT status, lag_events, lag_time > '0', parked_keys, error, error_position, (SELECT count(*) FROM dead_letters)
FROM subscriptions;
SELECT command FROM health('0') WHERE subject = 's';
SAVEPOINT resting;

-- resume ends the rest, and retry also starts the count of attempts again.
SELECT resume('s'), pg_temp.finish();
SELECT status, lag_events, error FROM subscriptions;
ROLLBACK TO resting;
SELECT resume(), pg_temp.take();
ROLLBACK TO resting;
SELECT retry('s'), pg_temp.take();
ROLLBACK TO resting;
SELECT retry('s', 'a-1'), pg_temp.take();
ROLLBACK TO resting;
SELECT skip('s', 1), pg_temp.take();
ROLLBACK TO resting;
SELECT delete_stream('a-1'), pg_temp.take();
SELECT status, lag_events FROM subscriptions;
ROLLBACK TO resting;

-- A rest outlasts a change of partitions.
SELECT create_subscription('s', '{a}', partitions => 7), pg_temp.take(), resume('s'), pg_temp.take();
ROLLBACK TO resting;

-- A later event of the stream has attempts of its own.
SELECT resume('s'), pg_temp.take(), nack(pg_temp.receipt(), 3, retry_after => '0'), pg_temp.take();
ROLLBACK;

-- A stream that is always due takes turns with the others.
BEGIN;
SELECT create_subscription('s', '{a}');
SELECT pg_temp.take(1), nack(pg_temp.receipt(), 1, retry_after => '0');
SELECT pg_temp.take(1), nack(pg_temp.receipt(), 1, retry_after => '0'), pg_temp.take(1), ack(pg_temp.receipt())
FROM generate_series(1, 3);
ROLLBACK;

-- By default the rests add up to more than four hours, and none is longer than two minutes.
CREATE FUNCTION pg_temp.outage(OUT total interval, OUT longest interval) LANGUAGE plpgsql AS $$
DECLARE
	rest interval;
BEGIN
	total := '0';
	WHILE NOT EXISTS (TABLE dead_letters) LOOP
		PERFORM resume('s'), nack(receipt, position) FROM receive('s', 1);
		rest := coalesce((SELECT retry_at - clock_timestamp() FROM parked_keys), '0');
		total := total + rest;
		longest := greatest(longest, rest);
		PERFORM resume('s');
	END LOOP;
END $$;
BEGIN;
SELECT create_subscription('s', '{b}');
SELECT total > '6 hours', longest <= '2 min' FROM pg_temp.outage();
SELECT key, attempts FROM dead_letters;
ROLLBACK;

-- An event whose leases keep running out comes to rest too, and is then tried alone.
BEGIN;
SELECT create_subscription('s', '{a}');
SELECT pg_temp.take(lease => '1 microsecond') FROM generate_series(1, 10);
SELECT pg_temp.finish();
SELECT status, sqlstate, error_position, parked_keys FROM subscriptions;
SELECT resume('s'), pg_temp.finish();
ROLLBACK;

-- Another filter needs a higher revision, and a lower one changes nothing.
BEGIN;
SELECT create_subscription('s', '{a}', '{T}');
SELECT pg_temp.take(2), ack(pg_temp.receipt());
SAVEPOINT at_two;
SELECT create_subscription('s', '{b}');
ROLLBACK TO at_two;
SELECT create_subscription('s', '{b}', after => 5, revision => 2), pg_temp.finish();
SELECT create_subscription('s', '{a}', '{T}', partitions => 3);
SELECT categories, types, partitions, revision FROM subscriptions;

-- What was noted of the log for one filter does not serve another, even under the same revision.
ROLLBACK TO at_two;
SELECT create_subscription('s', '{a}', '{U}', revision => 2), pg_temp.finish();
ROLLBACK TO at_two;
SELECT create_subscription('s', NULL, '{T}', revision => 2), pg_temp.finish();

-- A receipt that is out keeps its events. Those that it has passed are not filled in.
ROLLBACK TO at_two;
SELECT seek('s', 0), pg_temp.take(), create_subscription('s', '{a}', '{U}', revision => 2);
SELECT create_subscription('s', '{a, b}', '{U}', revision => 3);
SELECT ack(pg_temp.receipt(), 2), (SELECT events FROM leases);
SELECT ack(pg_temp.receipt());
SELECT pg_temp.finish();

-- A stream that failed at an event which is no longer wanted goes on. Others stay where they are.
ROLLBACK TO at_two;
SELECT seek('s', 0), create_subscription('s', '{a}', max_attempts => 1, revision => 2);
SELECT pg_temp.take(), nack(pg_temp.receipt(), 1), pg_temp.take(), nack(pg_temp.receipt(), 6);
SELECT create_subscription('s', '{a}', '{U}', revision => 3), pg_temp.finish();
SELECT key, position FROM dead_letters;
ROLLBACK;

DROP EXTENSION event_store;
DROP SCHEMA event_store;
