CREATE EXTENSION event_store;
SET search_path = public, event_store;
SET timezone = 'Europe/Berlin';
SET datestyle = ISO;
\pset tuples_only on
\pset format unaligned
\set SHOW_CONTEXT never

-- All times lie far ahead, so that only settle fires anything.
CREATE FUNCTION day(n int) RETURNS timestamptz LANGUAGE sql RETURN '2200-01-01Z'::timestamptz + n * interval '24h';
CREATE VIEW queue AS
SELECT stream, string_agg(name || CASE WHEN wake_at IS NULL THEN '' ELSE '*' END, ' ' ORDER BY due_at, name)
FROM stored_timers GROUP BY 1 ORDER BY 1;

-- A timer is no event, and no stream. Only each stream's first, starred here, wakes the workers.
SELECT set_timer('a-1', 'two', day(2), 'Two', '{"n": 2}', '{"by": "me", "due_at": "never"}', 3, '{tagged}');
SELECT set_timer('a-1', 'three', day(3), 'Three'), set_timer('a-1', 'one', day(1), 'One');
SELECT set_timer('b-1', 'late', day(9), 'Replaced'), set_timer('b-1', 'x', day(4), 'X');
SELECT count(*) FROM streams;
TABLE queue;
SELECT set_timer('b-1', 'late', day(2) - interval '0.5 s', 'Early'), cancel_timer('a-1', 'one'), cancel_timer('a-1', 'one');
TABLE queue;
SELECT set_timer('a-1', 'two', day(5), 'Two', '{"n": 2}', '{"by": "me", "due_at": "never"}', 3, '{tagged}');
TABLE queue;
BEGIN;
SELECT cancel_timer('a-1', 'three'), set_timer('c-1', 'undone', day(1), 'Undone');
ROLLBACK;
SELECT * FROM timers ORDER BY due_at;

-- They fire in order, and not early.
SELECT settle();
SELECT settle(day(3) - interval '1 microsecond');
SELECT settle(day(5));
SELECT stream, version, type, data, metadata, schema_version, tags FROM read_all();
SELECT count(*) FROM timers;

-- "unless" looks beyond since_version, at archived events too, and at what an earlier timer appended.
SELECT append('order-' || n, 'Paid') FROM generate_series(1, 2) n;
SELECT archive(streams => '{order-1}');
SELECT set_timer('order-1', 'expiry', day(1), 'Expired', unless => '{Paid, Cancelled}'),
	set_timer('order-2', 'expiry', day(1), 'Expired', unless => '{Paid}', since_version => 1),
	set_timer('order-2', 'reminder', day(1), 'Reminded', unless => '{Expired}'),
	set_timer('order-3', 'expiry', day(1), 'Expired', unless => '{}', since_version => 9223372036854775807);
SELECT settle(day(1));
SELECT stream, type FROM events WHERE category(stream) = 'order' ORDER BY stream, version;

-- Closing and deleting drop a stream's timers.
SELECT set_timer('order-' || n, name, day(1), 'T') FROM generate_series(1, 3) n, unnest('{a, b}'::text[]) name \g /dev/null
SELECT close_stream('order-1'), delete_stream('order-2');
TABLE queue;
SELECT set_timer('order-1', 'a', day(1), 'T');
SELECT cancel_timer('order-1', 'a'), cancel_timer('order-3', 'a'), cancel_timer('order-3', 'b');

-- The event is checked when the timer is set.
SELECT register_event_type('Checked', validate => '$.email like_regex "@"');
SELECT set_timer('a-1', 'bad', day(1), 'Checked');
SELECT set_timer('a-1', 'bad', day(1), '$reserved');
SELECT set_timer('a-1', 'bad', day(1), 'T', '[]');
SELECT set_timer('a-1', 'bad', day(1), 'T', metadata => '1');
SELECT set_timer('a-1', 'bad', 'infinity', 'T');
SELECT set_timer('a-1', '', day(1), 'T');
SELECT set_timer('a-1', 'bad', day(1), 'T', unless => '{NULL}');
SELECT set_timer('a-1', 'bad', day(1), 'T', unless => array_fill('T'::text, '{1001}'));
SELECT set_timer('a-1', 'bad', day(1), 'T', since_version => -1);
BEGIN READ ONLY;
SELECT cancel_timer('a-1', 'bad');
ROLLBACK;
CREATE FUNCTION timing(s jsonb, e event) RETURNS jsonb LANGUAGE sql
	BEGIN ATOMIC SELECT set_timer(e.stream, 'x', day(1), 'T'); SELECT s; END;
SELECT create_projection('timing', 'timing', mode => 'live');
SELECT state('timing', 'a-1');
SELECT count(*) FROM timers;

-- The longest names, large data, and the instant whose number is zero.
BEGIN;
SELECT set_timer(name, name, '2000-01-01Z', 'T', jsonb_build_object('text', long), '{"$value": 1}')
FROM (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 3000) n) a (long), left(long, 1000) name;
SELECT settle('2000-01-01Z');
SELECT length(stream), length(data->>'text'), metadata FROM events ORDER BY position DESC LIMIT 1;
COMMIT;

-- forget reaches a timer, also one that was set before its type was protected. What is left of it fires,
-- though it fails its predicate and has lost a subject, and another subject's values stay protected.
SELECT set_timer('mail-1', 'a', day(1), 'Checked', '{"email": "ann@x", "by": "bob", "note": "from Bob"}');
SELECT protect('Checked', '{email}', 'email'), protect('Checked', '{note}', 'by');
SELECT set_timer('mail-1', 'b', day(2), 'Checked', '{"email": "cy@x", "by": "dee", "note": "from Dee"}');
SELECT set_timer('mail-1', 'c', day(3), 'Checked', '{"email": "cy@x"}');
SELECT forget('ann@x');
SELECT name, data FROM timers ORDER BY name;
SELECT settle(day(2));
SELECT data FROM stored_events WHERE stream = 'mail-1' ORDER BY version;
SELECT forget('bob');
SELECT data FROM read_stream('mail-1');

-- A handler's timer names its cause. One that is set again from its own event repeats.
CREATE FUNCTION remind(e event) RETURNS void LANGUAGE sql BEGIN ATOMIC
	SELECT set_timer(e.stream, 'reminder', coalesce((e.metadata->>'due_at')::timestamptz, day(0)) + interval '24h',
		'Reminded', unless => '{Paid}');
END;
SELECT create_projection('reminders', handler => 'remind', categories => '{bill}', types => '{Sent, Reminded}'),
	create_projection('at_once', handler => 'remind', categories => '{fine}', mode => 'inline');
BEGIN;
SELECT append('bill-1', 'Sent'), append('fine-1', 'Sent'), set_timer('bill-1', 'pay', day(2) + interval '1h', 'Paid');
SELECT settle(day(4));
COMMIT;
SELECT stream, type, metadata->>'due_at',
	metadata->>'causation_id' = lag(id::text) OVER stream, metadata->>'correlation_id' = first_value(id::text) OVER stream
FROM events WHERE category(stream) IN ('bill', 'fine')
WINDOW stream AS (PARTITION BY stream ORDER BY version) ORDER BY metadata->>'due_at' NULLS FIRST, stream;
TABLE queue;

SET client_min_messages = warning;
DROP EXTENSION event_store CASCADE;
DROP FUNCTION day;
