CREATE EXTENSION event_store;
SET search_path = event_store, public;
\set VERBOSITY terse

SELECT append('old-1', 'Joined', '{"name": "In the clear"}'), append('old-1', 'Joined', '{"plan": 1}');
SELECT protect('Joined', '{name, home.street, pets.name}');
SELECT protect('Joined', '{name}');
SELECT protect('Wrote', '{from.mail}', 'from.mail'), protect('Wrote', '{to.mail}', 'to.id');
SELECT * FROM protected_fields ORDER BY 1, 2;

\set joined '''{"name": {"first": "Ann"}, "plan": 2, "home": {"street": "Elm", "zip": 1}, "pets": [{"name": "Rex"}, 3, [{"name": ["Tom"], "age": 1}], {}]}'''
\set wrote '''{"from": {"mail": "ann@a"}, "to": {"id": 7, "mail": "bob@b"}}'''
\set id1 '''00000000-0000-4000-8000-000000000001'''
\set id2 '''00000000-0000-4000-8000-000000000002'''
SELECT append('user-1', 'Joined', :joined, id => :id1, tags => '{t}');
SELECT append('mail-1', 'Wrote', :wrote, id => :id2);
INSERT INTO events (stream, type, data) VALUES ('user-2', 'Joined', '{"name": "Cy", "home": "none"}')
RETURNING data;

-- The log has nulls, and every read has the values, archived or not.
SELECT stream, data FROM stored_events WHERE stream <> 'old-1' ORDER BY position;
SELECT archive(categories => '{user}');
SELECT data = :joined AS whole FROM read_stream('user-1')
UNION ALL SELECT data = :joined FROM read_stream('user-1', raw => true)
UNION ALL SELECT data = :joined FROM read_all(0, 1, '{user}')
UNION ALL SELECT data = :joined FROM read_tagged('[{"tags": ["t"]}]')
UNION ALL SELECT data = :joined FROM load('user-1')
UNION ALL SELECT data = :wrote FROM events WHERE stream = 'mail-1';

-- Data that looks like what is stored is just data.
SELECT append('user-3', 'Joined', '{"name": null, "position": 3, "subject": "user-1"}');
SELECT data FROM read_stream('user-3');

-- Statistics hold neither values nor subjects.
ANALYZE protected_values;
SELECT attname FROM pg_stats WHERE tablename = 'protected_values' ORDER BY 1;

-- Retries compare the protected values too.
\set VERBOSITY sqlstate
SELECT append('user-1', 'Joined', :joined, id => :id1);
SELECT append('user-1', 'Joined', :joined::jsonb || '{"name": "Eve"}', id => :id1);

-- Forgetting one subject leaves the other's values, and other streams' snapshots.
SELECT save_snapshot('mail-1', 1, '"ann@a"'), save_snapshot('user-1', 1, '"Ann"');
SELECT forget('ann@a'), forget('ann@a'), forget('nobody');
SELECT data FROM load('mail-1');
SELECT stream FROM saved_snapshots;
SELECT append('mail-1', 'Wrote', :wrote, id => :id2);
SELECT append('mail-1', 'Wrote', jsonb_set(:wrote, '{to,mail}', '"eve@e"'), id => :id2);
SELECT forget('7'), forget('user-1');
SELECT data FROM events WHERE stream IN ('mail-1', 'user-1') ORDER BY position;
SELECT append('user-1', 'Joined', :joined, id => :id1);
SELECT append('user-1', 'Joined', :joined::jsonb || '{"plan": 3}', id => :id1);
SELECT subject FROM protected_values;

-- A state that was read before an erasure is not kept.
SELECT stream_erasures('mail-1'), stream_erasures('user-2');
SELECT save_snapshot('mail-1', 1, '"ann@a"');
SELECT save_snapshot('mail-1', 1, '"bob@b"', erasures => 1);
SELECT count(*) FROM saved_snapshots;
SELECT save_snapshot('mail-1', 1, '"clean"', erasures => 2);
SELECT data FROM load('mail-1');

-- Validation and upcasters see the values.
CREATE FUNCTION public.rename(d jsonb) RETURNS jsonb LANGUAGE sql
	RETURN d - 'name' || jsonb_build_object('called', d->'name');
SELECT register_event_type('Joined', 1, '$.name.type() == "string"');
SELECT protect('Joined', '{called}'), register_event_type('Joined', 2, upcast => 'rename');
SELECT append('user-2', 'Joined', '{"name": "Di"}');
SELECT data FROM read_stream('user-2');
SELECT create_subscription('users', '{user}');
SELECT stream, data->'called' AS called FROM receive('users');

-- Values outlive their definition, and not their stream.
SELECT unprotect('Joined', '{name}');
SELECT append('user-2', 'Joined', '{"name": "Ed"}');
SELECT data->'name' AS stored FROM stored_events WHERE stream = 'user-2' ORDER BY version;
SELECT data->'name' AS name FROM read_stream('user-2', raw => true);
SELECT delete_stream('user-2');
SELECT count(*) FROM protected_values;

-- What is taken grows with the event, and not with its depth times its values.
SELECT protect('Nested', '{items.name, items.inner.name}');
CREATE TEMP TABLE nested AS
SELECT ('{"items": [{"name": 0}, ' || repeat('[{"name": "down"}, ', 500)
	|| repeat('{"name": 1, "inner": [{"name": -2}, {"name": [3]}]}, ', 500) || '0'
	|| repeat(', {"name": "up"}]', 500) || ']}')::jsonb AS sent;
SELECT append('nested-1', 'Nested', sent) FROM nested;
SELECT data = sent AS whole FROM read_stream('nested-1'), nested;
SELECT length(taken::text) < 2 * length(sent::text) AS linear
FROM protected_values, nested WHERE stream = 'nested-1';
SELECT forget('nested-1');
SELECT data::text ~ 'down|up|[1-3]' AS remembered FROM read_stream('nested-1');

-- Bad calls.
SELECT append('mail-2', 'Wrote', '{"from": {"mail": "x"}, "to": {"mail": "y"}}');
SELECT append('mail-2', 'Wrote', '{"from": {"mail": ["x"]}, "to": {"id": 1}}');
SELECT append('mail-2', 'Wrote', '{"from": {"mail": ""}, "to": {"id": 1}}');
SELECT protect('Joined', '{home}');
SELECT protect('Joined', '{$.name}');
SELECT protect('Joined', '{pets[*].name}');
SELECT protect('Joined', '{a..b}');
SELECT protect('Joined', '{a}', 'b.');
SELECT protect('Joined', '{}');
SELECT protect('Joined', '{NULL}');
SELECT protect('Joined', array(SELECT 'f' || n FROM generate_series(1, 255) n));
SELECT forget(NULL);
DELETE FROM protected_values;

DROP EXTENSION event_store;
DROP FUNCTION rename;
