-- What forget, delete_stream and upcasters do to consumers. The projections exist only in one
-- transaction, which workers cannot see into, so catch_up stands in for them.
CREATE EXTENSION event_store;
SET search_path = public, event_store;
\set SHOW_CONTEXT never
\pset tuples_only on
\pset format unaligned

SELECT protect('Joined', '{email}');
CREATE FUNCTION collect(s jsonb, e event) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
	IF e.type = 'Poison' THEN RAISE 'cannot go on from %', s USING ERRCODE = '22000'; END IF;
	IF e.data ? 'user' THEN PERFORM follow(e.data->>'user'); END IF;
	RETURN s || jsonb_build_object(e.stream, coalesce(e.data->'email', '0'));
END $$;
CREATE FUNCTION strict(s jsonb, e event) RETURNS jsonb
	RETURN jsonb_set(s, '{email}', to_jsonb(e.data->>'email'));
CREATE FUNCTION email(e event) RETURNS text RETURN e.data->>'email';
CREATE FUNCTION domain(e event) RETURNS text RETURN coalesce(split_part(e.data->>'email', '@', 2), 'unknown');
CREATE FUNCTION refuse(e event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE 'no mail to %', e.data->>'email' USING ERRCODE = '22000'; END $$;

-- The tables that hold a text, in the store or outside it.
CREATE FUNCTION holders(value text) RETURNS text RETURN (
	SELECT coalesce(string_agg(relname, ' ' ORDER BY relname), 'none') FROM pg_class c
	WHERE relkind = 'r' AND relnamespace::regnamespace::text IN ('public', 'event_store')
	AND strpos(query_to_xml(format('TABLE %s', c.oid::regclass), true, true, '')::text, value) > 0);
CREATE FUNCTION catch_up_all() RETURNS void LANGUAGE plpgsql AS $$
BEGIN PERFORM catch_up(name) FROM consumers WHERE NOT is_subscription ORDER BY id; END $$;

SELECT append('user-1', 'Joined', '{"email": "one@a"}'), append('user-2', 'Joined', '{"email": "two@a"}'),
	append('user-3', 'Joined', '{"email": "three@b"}'), append('order-1', 'Placed', '{"user": "user-1"}'),
	append('order-2', 'Placed', '{"user": "user-2"}');
SELECT count(append('other-1', 'Filler')) FROM generate_series(1, 100);
SELECT append('user-1', 'Seen'), append('user-2', 'Seen2', '{"email": "two@a"}');
SELECT archive(streams => '{user-1}');
BEGIN;
SAVEPOINT events;

-- Each kind of projection.
SELECT create_projection('users', 'collect', categories => '{user}', types => '{Joined, Poison}', snapshot_every => 2),
	create_projection('users_inline', 'collect', categories => '{user}', types => '{Joined}', mode => 'inline'),
	create_projection('users_live', 'strict', categories => '{user}', types => '{Joined}', mode => 'live',
		snapshot_every => 2),
	create_projection('emails', 'collect', types => '{Joined}', key => 'email'),
	create_projection('domains', 'collect', types => '{Joined}', key => 'domain', partitions => 2),
	create_projection('orders', 'collect', categories => '{order}', types => '{Placed, Joined}', follows => '{user}'),
	create_projection('mailer', handler => 'refuse', categories => '{user}'),
	create_projection('elsewhere', handler => 'refuse', categories => '{nothing}');
SELECT append('user-1', 'Poison'), append('user-3', 'Poison');
SELECT catch_up_all();
SELECT holders('one@a');
SAVEPOINT built;

SELECT forget('user-1');
SELECT projection, key FROM pending_erasures ORDER BY 1, 2;
SELECT catch_up_all();
SELECT holders('one@a');
SELECT key, state FROM users_inline ORDER BY 1;
SELECT key, state FROM emails ORDER BY 1;
SELECT key, state FROM domains ORDER BY 1;
SELECT key, state FROM orders ORDER BY 1;
SELECT c.name, s.key, s.stream FROM key_sources s JOIN consumers c ON c.id = s.consumer
WHERE stream = 'user-1' ORDER BY 1, 2;
-- The key that fails has lost its row. Others' errors stay, and the event with no key is skipped.
SELECT key FROM users ORDER BY 1;
SELECT consumer, key, error FROM dead_letters ORDER BY 1, 2;
SELECT consumer, key, position FROM skipped_events;
SELECT projection, key, row_removed FROM pending_erasures;
SELECT skip('users', position) FROM dead_letters WHERE consumer = 'users' AND key = 'user-1';
SELECT catch_up_all();
SELECT state, (SELECT count(*) FROM pending_erasures) FROM users WHERE key = 'user-1';
ROLLBACK TO built;

-- Paused projections are put right by the call itself.
SELECT count(pause(name)) FROM projections WHERE mode = 'async';
SELECT forget('user-1');
SELECT holders('one@a');
SELECT key, state FROM domains ORDER BY 1;
ROLLBACK TO built;

-- So is one that is halfway through a rebuild.
SELECT rebuild('domains'), pause('domains');
SELECT forget('user-1');
SELECT key, state FROM domains ORDER BY 1;
SELECT catch_up('domains');
SELECT key, state FROM domains ORDER BY 1;
ROLLBACK TO built;

-- The rows are found although their key function has been replaced, or is gone.
CREATE OR REPLACE FUNCTION email(e event) RETURNS text RETURN e.stream;
DROP FUNCTION domain;
SELECT pause('emails'), pause('domains');
SELECT forget('user-1');
SELECT key, state FROM emails ORDER BY 1;
SELECT key, state FROM domains ORDER BY 1;
SELECT name, stale FROM projections WHERE name IN ('emails', 'domains') ORDER BY 1;
ROLLBACK TO built;

-- A projection that lets go of its table leaves nothing in it.
SELECT forget('user-1');
SELECT drop_projection('emails');
SELECT key FROM emails ORDER BY 1;
ROLLBACK TO built;

-- A row that can be neither rebuilt nor removed is reported.
CREATE TABLE pins (email text REFERENCES emails);
INSERT INTO pins VALUES ('one@a');
SELECT pause('emails');
SELECT forget('user-1');
SELECT key, row_removed, retry_at IS NOT NULL FROM pending_erasures WHERE projection = 'emails';
DELETE FROM pins;
SELECT retry('emails'), catch_up_all();
SELECT holders('one@a');
ROLLBACK TO built;

-- Deleting a stream.
SELECT delete_stream('user-1');
SELECT catch_up_all();
SELECT holders('one@a'), holders('user-1');
SELECT key, state FROM users_inline ORDER BY 1;
SELECT key, state FROM domains ORDER BY 1;
SELECT key, state FROM orders ORDER BY 1;
SELECT consumer, key FROM dead_letters ORDER BY 1, 2;
SELECT state('users_live', 'user-1') IS NULL;
SELECT delete_stream('order-2'), catch_up('orders');
SELECT (SELECT string_agg(key, ' ') FROM orders), (SELECT string_agg(key, ' ') FROM followed_streams);
ROLLBACK TO events;

-- A replay may follow a stream that never fed the key before, and gets its later events too.
CREATE FUNCTION fall_back(s jsonb, e event) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
	IF e.data->'email' = 'null' THEN PERFORM follow('other-1'); END IF;
	RETURN jsonb_build_object('count', coalesce((s->>'count')::int, 0) + 1);
END $$;
SELECT create_projection('counts', 'fall_back', categories => '{user}', follows => '{other}'), catch_up('counts');
SELECT forget('user-1'), catch_up('counts');
SELECT key, state FROM counts ORDER BY 1;
ROLLBACK TO events;

-- A handler erases streams whose held events it has just counted.
CREATE FUNCTION erase(e event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	IF e.type = 'Joined' THEN PERFORM refuse(e); END IF;
	IF e.type = 'Left' THEN PERFORM forget('user-1'), delete_stream('user-3'); END IF;
END $$;
SELECT create_projection('eraser', handler => 'erase', categories => '{user}'), catch_up('eraser');
SELECT append('user-1', 'Seen'), append('user-3', 'Seen'), append('user-4', 'Left');
SELECT catch_up('eraser');
SELECT key, held_events, error FROM dead_letters ORDER BY 1;
SELECT holders('one@a'), holders('three@b');
ROLLBACK TO events;

-- What a handler has forgotten is gone for the rest of its batch, here after it had stopped.
SELECT append('user-4', 'Left'), append('user-1', 'Joined', '{"email": "later@a"}');
CREATE FUNCTION erase(e event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN IF e.type = 'Left' THEN PERFORM forget('user-1'); ELSE PERFORM refuse(e); END IF; END $$;
SELECT create_projection('eraser', handler => 'erase', after => 107);
UPDATE checkpoints SET failed = true, sqlstate = 'P0001', error = 'stopped';
SET LOCAL client_min_messages = error;
SELECT catch_up('eraser');
SELECT key, error, holders('later@a'), (SELECT status FROM projections) FROM dead_letters;
ROLLBACK TO events;

-- A name that is too long to be a key has no row to rebuild.
CREATE TABLE short (name varchar(3) PRIMARY KEY);
CREATE FUNCTION same(s short, e event) RETURNS short RETURN s;
SELECT create_projection('short', 'same', categories => '{order}'), catch_up('short');
SELECT delete_stream('order-1'), catch_up('short');
SELECT key, (SELECT count(*) FROM pending_erasures) FROM dead_letters;
ROLLBACK TO events;

-- An inline key that cannot be rebuilt takes no more events until it has been.
SELECT create_projection('needy', 'strict', types => '{Joined}', mode => 'inline');
SELECT forget('user-1');
SELECT key, position, error FROM dead_letters;
SELECT holders('one@a');
SAVEPOINT parked;
SELECT append('user-1', 'Joined', '{"email": "new@a"}');
ROLLBACK TO parked;
SELECT skip('needy', 1), catch_up('needy');
SELECT append('user-1', 'Joined', '{"email": "new@a"}');
SELECT key, state FROM needy ORDER BY 1;
ROLLBACK TO events;

-- A new upcaster matters to the projections that have read its type.
CREATE FUNCTION hide(data jsonb) RETURNS jsonb RETURN '{"email": "hidden"}'::jsonb;
SELECT create_projection('users', 'collect', categories => '{user}', snapshot_every => 2),
	create_projection('joined', 'collect', types => '{Joined}', snapshot_every => 2),
	create_projection('others', 'collect', categories => '{other}', snapshot_every => 100);
SELECT catch_up_all();
CREATE VIEW summary AS
SELECT name, stale, EXISTS (SELECT FROM state_snapshots WHERE projection = name) FROM projections ORDER BY 1;
TABLE summary;
SELECT register_event_type('Seen2', 2, upcast => 'hide');
TABLE summary;
SELECT state('users', 'user-2');
SELECT rebuild('users'), catch_up_all();
TABLE summary;

ROLLBACK;
SET client_min_messages = warning;
DROP FUNCTION holders, catch_up_all;
DROP EXTENSION event_store CASCADE;
