-- A store that uses every feature, and is caught in the middle of all that can be unfinished.
-- Nothing in it moves until more_work.sql runs. Every piece of event data contains "classified".
-- The oldest release that can be updated runs this file too, so newer features go in folders.
SET search_path = public, event_store;

CREATE EXTENSION event_store_message_db;
CREATE ROLE reader LOGIN;
CREATE ROLE writer LOGIN;
CREATE ROLE admin LOGIN;
CREATE ROLE monitor LOGIN IN ROLE pg_monitor;
CREATE ROLE stranger LOGIN;
SELECT grant_access('reader', 'read'), grant_access('writer', 'write'), grant_access('admin', 'admin');
GRANT CREATE ON SCHEMA public TO admin;
SET ROLE admin;

CREATE TABLE faults (projection text, stream text, version bigint, sqlstate text,
	PRIMARY KEY (projection, stream, version));
INSERT INTO faults VALUES
	('balances', 'account-1', 3, '22000'), ('balances', 'account-2', 3, '22000'),
	('stopped', 'team-1', 2, '22000');

CREATE FUNCTION trip(name text, e event) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	code text := sqlstate FROM faults WHERE (projection, stream, version) = (name, e.stream, e.version);
BEGIN
	IF code IS NOT NULL THEN
		RAISE 'cannot apply %', e.data USING ERRCODE = code;
	END IF;
END $$;

CREATE TABLE balances (account text PRIMARY KEY, balance numeric NOT NULL DEFAULT 0);
CREATE FUNCTION balance(s balances, e event) RETURNS balances LANGUAGE plpgsql AS $$
BEGIN
	PERFORM trip('balances', e);
	s.balance := s.balance + (e.data->>'amount')::numeric;
	RETURN s;
END $$;

-- Depends on every event that it has had, and on their order.
CREATE FUNCTION chain(s jsonb, e event) RETURNS jsonb LANGUAGE sql
	RETURN jsonb_build_object('classified', md5(concat(s, e.stream, e.version, e.data)));
CREATE FUNCTION team(s jsonb, e event) RETURNS jsonb LANGUAGE sql
	BEGIN ATOMIC SELECT follow('user-1'); SELECT chain(s, e); END;
CREATE FUNCTION stopping(s jsonb, e event) RETURNS jsonb LANGUAGE sql
	BEGIN ATOMIC SELECT trip('stopped', e); SELECT chain(s, e); END;
CREATE FUNCTION rebuilding(s jsonb, e event) RETURNS jsonb LANGUAGE sql
	BEGIN ATOMIC SELECT trip('half_rebuilt', e); SELECT chain(s, e); END;
CREATE FUNCTION note_of(e event) RETURNS text LANGUAGE sql RETURN e.data->>'note';

CREATE TABLE effects (stream text, version bigint, PRIMARY KEY (stream, version));
CREATE FUNCTION take_effect(e event) RETURNS void LANGUAGE sql
	BEGIN ATOMIC INSERT INTO effects VALUES (e.stream, e.version); END;
CREATE FUNCTION undo_effects() RETURNS void LANGUAGE sql BEGIN ATOMIC DELETE FROM effects; END;

CREATE TABLE mailed (stream text, version bigint, PRIMARY KEY (stream, version));

CREATE FUNCTION add_events(category text, type text, count int) RETURNS void LANGUAGE sql
BEGIN ATOMIC
	INSERT INTO events (stream, type, data, metadata, tags)
	SELECT category || '-' || n % 5, type,
		jsonb_build_object('amount', n, 'note', 'classified é' || n % 3, 'name', 'classified name'),
		'{"by": "classified"}', ARRAY['classified:' || n % 4]
	FROM generate_series(1, count) n;
END;

CREATE FUNCTION add_currency(data jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE RETURN data || '{"currency": "EUR"}';
SELECT register_event_type('Paid', 1, '$.amount > 0'), register_event_type('Paid', 2, upcast => 'add_currency');
SELECT protect('Joined', '{name}');
SELECT create_projection('balances', 'balance', categories => '{account}', partitions => 2, snapshot_every => 2),
	create_projection('teams', 'team', categories => '{team}', follows => '{user}'),
	create_projection('notes', 'chain', categories => '{team, user}', key => 'note_of'),
	create_projection('at_once', 'chain', categories => '{user}', mode => 'inline'),
	create_projection('on_demand', 'chain', categories => '{account}', mode => 'live', snapshot_every => 5),
	create_projection('effects', handler => 'take_effect', reset => 'undo_effects', categories => '{team}'),
	create_projection('behind', 'chain', categories => '{team, user}'),
	create_projection('stopped', 'stopping', categories => '{team}', on_error => 'stop'),
	create_projection('half_rebuilt', 'rebuilding', categories => '{bulk}', on_error => 'stop');
SELECT create_subscription('mailer', categories => '{user}', partitions => 2, max_attempts => 1);

SELECT append('order-1', 'Placed', '{"note": "classified"}', id => '00000000-0000-4000-8000-000000000001');
SELECT add_events('account', 'Paid', 100), add_events('user', 'Joined', 20), add_events('team', 'Met', 20),
	add_events('old', 'Met', 20), add_events('bulk', 'Met', 5000);
SELECT append('large-1', 'Met', jsonb_build_object('note', string_agg('classified' || md5(n::text), '')),
	tags => '{classified:é}')
FROM generate_series(1, 1000) n;

CREATE TABLE messages AS
SELECT n AS global_position, 0 AS position, 'imported-' || n AS stream_name, 'Met' AS type, 'no UUID' AS id,
	jsonb '{"note": "classified"}' AS data, NULL::jsonb AS metadata, timestamp '2020-01-01' AS time
FROM generate_series(1, 3) n;
CALL import_message_db('messages');
SELECT message_store.write_message('00000000-0000-4000-8000-000000000002', 'message-1', 'Met', '["classified"]');

SELECT wait_for(name, allow_parked => true) FROM unnest('{balances, behind, half_rebuilt}'::text[]) name;

SELECT pause('behind'), skip('balances', position) FROM dead_letters WHERE key = 'account-2';
SELECT count(*) FROM read_stream('account-3');
SELECT save_snapshot('account-3', 10, '{"note": "classified"}'), close_stream('old-1');
SELECT delete_stream('old-2'), forget('user-2');
SELECT archive(categories => '{order, user}'), archive(streams => '{account-3}', max_count => 7);
SELECT set_archive_policy('old', '0');
INSERT INTO faults VALUES ('half_rebuilt', 'bulk-1', 900, '22000');
SELECT rebuild('half_rebuilt');
SELECT add_events('team', 'Met', 20), add_events('user', 'Joined', 5);
SELECT nack(receipt, position, 'classified reason') FROM receive('mailer', 1);
SELECT ack(receipt) FROM receive('mailer', 3) LIMIT 1;
SELECT wait_for(name, allow_parked => true) FROM unnest('{balances, teams, notes, effects}'::text[]) name;
SELECT seal();
RESET ROLE;
