-- Where truncation meets other features: what must hold a cut back, or be refused after one.
CREATE EXTENSION event_store;
SET search_path = public, event_store;
\set SHOW_CONTEXT never
\set ON_ERROR_ROLLBACK on
\pset tuples_only on
\pset format unaligned

-- One transaction keeps workers out of it.
BEGIN;
CREATE FUNCTION tally(s jsonb, e event) RETURNS jsonb LANGUAGE plpgsql AS $$ BEGIN
	IF e.type = 'Liked' THEN PERFORM event_store.follow(e.data->>'stream'); RETURN s; END IF;
	RETURN s || jsonb_build_object('n', coalesce((s->>'n')::int, 0) + 1) || e.data;
END $$;
SELECT append('star-1', 'Sang'), append('star-1', 'Sang'), append('star-1', 'Sang');
SAVEPOINT start;

-- A replay cannot follow a truncated stream either, unless it is a partial one.
SELECT create_projection('fans', 'tally', categories => '{fan}', follows => '{star}');
SELECT catch_up('fans');
SELECT truncate_stream('star-1', 3), append('fan-1', 'Liked', '{"stream": "star-1"}');
SELECT rebuild('fans');
SELECT catch_up('fans');
SELECT key, sqlstate, (SELECT count(*) FROM fans) FROM dead_letters;
SELECT truncate_stream('fan-1', 2);
SELECT rebuild('fans', partial => true);
ALTER TABLE fans ADD note text;
ALTER TABLE fans DROP note;
SELECT catch_up('fans');
TABLE fans;
SELECT append('fan-2', 'Liked', '{"stream": "star-1"}'), rebuild('fans');
SELECT catch_up('fans');
TABLE fans;
SELECT key, sqlstate FROM dead_letters;
SELECT rebuild_key('fans', 'fan-2', partial => true);
SELECT catch_up('fans');
SELECT rebuild_key('fans', 'fan-2');
SELECT catch_up('fans');
SELECT * FROM fans ORDER BY 1;
ROLLBACK TO start;

-- A rebuild may follow a stream from before the projection's "after".
SELECT create_projection('fans', 'tally', categories => '{fan}', follows => '{star}', after => max(position)) FROM events;
SELECT append('fan-1', 'Liked', '{"stream": "star-1"}'), catch_up('fans'), rebuild('fans');
SELECT truncate_stream('star-1', 3);
ROLLBACK TO start;

-- A handler that has itself met a truncation still waits for its events.
CREATE FUNCTION look_up(e event) RETURNS void BEGIN ATOMIC SELECT count(*) FROM load('star-1'); END;
SELECT truncate_stream('star-1', 2), create_projection('looks', handler => 'look_up', categories => '{ask}');
SELECT append('ask-1', 'Asked'), catch_up('looks');
SELECT key, sqlstate FROM dead_letters;
SELECT truncate_stream('ask-1', 2);
ROLLBACK TO start;

-- A live projection cannot come to read what nobody has kept for it.
SELECT create_projection('live', 'tally', categories => '{moon}', mode => 'live');
SELECT append('moon-1', 'Rose'), truncate_stream('moon-1', 2), truncate_stream('star-1', 3);
SELECT create_projection('live', 'tally', categories => '{moon,star}', mode => 'live', revision => 2, replay => false);
SELECT create_projection('live', 'tally', categories => '{moon,sun}', mode => 'live', revision => 2, replay => false);
SELECT state('live', 'moon-1');
ROLLBACK TO start;

-- A timer needs the event that calls it off.
SELECT set_timer('star-1', 'rest', '2100-01-01Z', 'Rested', unless => '{Sang}', since_version => 1);
SELECT truncate_stream('star-1', 3);
SELECT truncate_stream('star-1', 2);
SELECT set_timer('star-1', 'rest', '2100-01-01Z', 'Rested', unless => '{Sang}');
SELECT set_timer('star-1', 'rest', '2100-01-01Z', 'Rested', unless => '{Left}');
SELECT truncate_stream('star-1', 3);
ROLLBACK TO start;

-- forget finds a saved snapshot by the events that it was made of.
SELECT protect('Joined', '{name}'), append('user-1', 'Joined', '{"name": "Ann"}');
SAVEPOINT joined;
SELECT save_snapshot('user-1', 1, '{"name": "Ann"}');
SELECT truncate_stream('user-1', 2);
ROLLBACK TO joined;
SELECT truncate_stream('user-1', 2);
SELECT save_snapshot('user-1', 1, '{"name": "Ann"}');
SELECT save_snapshot('user-1', 1, '{}', erasures => stream_erasures('user-1'));
SELECT data FROM load('user-1');
ROLLBACK TO joined;

-- So it finds a row, even that of a projection which has ceased to read them.
SELECT create_projection('users', 'tally', categories => '{user}'), catch_up('users');
SELECT create_projection('users', 'tally', categories => '{guest}', revision => 2, replay => false);
SELECT truncate_stream('user-1', 2);
ROLLBACK TO start;

-- Earlier values stay protected when their rule is gone.
SELECT append('user-1', 'Joined', '{"name": "Ann"}'), protect('Joined', '{name}'), unprotect('Joined', '{name}');
SELECT create_projection('users', 'tally', categories => '{user}'), catch_up('users');
SELECT truncate_stream('user-1', 2);
ROLLBACK TO start;

-- And they stay their subject's when its id has been redacted.
SELECT protect('Sold', '{buyer}', 'customer'), append('sale-1', 'Sold', '{"customer": 7, "buyer": "Ann"}');
SELECT redact(position, '{data.customer}') FROM read_stream('sale-1');
SELECT forget('7', subject_path => 'customer');
SELECT data FROM read_stream('sale-1');
ROLLBACK;

DROP EXTENSION event_store;
DROP SCHEMA event_store;
