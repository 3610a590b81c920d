CREATE EXTENSION event_store;
SET search_path = public, event_store;
\pset tuples_only on
\pset format unaligned
\set SHOW_CONTEXT never

-- settle follows events from one projection to another, whatever the order of their creation.
CREATE TABLE parents (stream text PRIMARY KEY);
CREATE TABLE children (stream text PRIMARY KEY, parent text REFERENCES parents);
CREATE TABLE notes (parent text REFERENCES parents);
CREATE FUNCTION parent(s parents, e event) RETURNS parents LANGUAGE sql RETURN s;
CREATE FUNCTION child(s children, e event) RETURNS children LANGUAGE sql
	RETURN ROW(s.stream, e.data->>'of')::children;
CREATE FUNCTION beget(e event) RETURNS void LANGUAGE sql
	BEGIN ATOMIC SELECT append('child-' || e.stream, 'Born', jsonb_build_object('of', e.stream)); END;
CREATE FUNCTION note(e event) RETURNS void LANGUAGE sql BEGIN ATOMIC INSERT INTO notes VALUES (e.data->>'of'); END;
CREATE FUNCTION clear_notes() RETURNS void LANGUAGE sql BEGIN ATOMIC DELETE FROM notes; END;
SELECT create_projection('parents', 'parent', categories => '{parent}', mode => 'inline'),
	create_projection('children', 'child', categories => '{child}', partitions => 2),
	create_projection('notes', handler => 'note', reset => 'clear_notes', categories => '{child}'),
	create_projection('beget', handler => 'beget', categories => '{parent}'),
	create_subscription('mailer');
BEGIN;
SELECT append('parent-1', 'Met', id => '00000000-0000-4000-8000-000000000001', tags => '{unique}');
SELECT set_timer('parent-2', 'later', '2200-01-01', 'Met'), set_timer('parent-3', 'last', '2300-01-01', 'Met');
SELECT settle();
SELECT settle('2200-01-01');
SELECT settle('2200-01-01');
SELECT * FROM children ORDER BY 1;
COMMIT;

-- It raises what a timer's append raises, and gives up on each kind of loop.
BEGIN;
ALTER TABLE parents ADD CHECK (stream <> 'parent-3');
SELECT settle('infinity');
ROLLBACK;
CREATE FUNCTION again(e event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	CASE e.type
		WHEN 'Echo' THEN PERFORM append(e.stream, e.type);
		WHEN 'Spread' THEN INSERT INTO events (stream, type) SELECT e.stream, e.type FROM generate_series(1, 2);
		WHEN 'Tick' THEN PERFORM set_timer(e.stream, 'tick', now(), e.type);
		WHEN 'Nest' THEN PERFORM settle();
	END CASE;
END $$;
CREATE FUNCTION try(type text) RETURNS bigint LANGUAGE sql BEGIN ATOMIC
	SELECT drop_projection(name) FROM projections;
	SELECT create_projection('again', handler => 'again', categories => '{loop}', on_error => 'stop');
	SELECT append('loop-1', type);
	SELECT settle();
END;
SELECT try('Echo');
SELECT try('Spread');
SELECT try('Tick');
SELECT try('Nest');

-- reset_store needs a superuser's leave.
CREATE ROLE regress_tester;
SELECT grant_access('regress_tester', 'admin');
SET ROLE regress_tester;
SELECT reset_store();
SET event_store.disposable = on;
RESET ROLE;
SET event_store.disposable = on;

SELECT archive(streams => '{parent-1}'), close_stream('parent-2'), (seal()).position > 0;
SELECT receipt FROM receive('mailer', 1) \gset
SELECT head() AS old_head \gset
BEGIN;
SELECT reset_store();
ROLLBACK;
SELECT count(*) FROM events;

SET ROLE regress_tester;
SELECT reset_store();
RESET ROLE;
SELECT (SELECT count(*) FROM events), (SELECT count(*) FROM streams), (SELECT count(*) FROM timers),
	(SELECT count(*) FROM parents), (SELECT count(*) FROM children), (SELECT count(*) FROM notes);
SELECT name, status, lag_events, stale FROM projections ORDER BY name;
\set VERBOSITY sqlstate
SELECT ack(:'receipt');
\set VERBOSITY default

-- Names, ids and tags are free again. Positions are not, and all that was defined goes on working.
SELECT append_if('[{"stream": "parent-2", "type": "Met", "id": "00000000-0000-4000-8000-000000000001"}]',
	'[{"tags": ["unique"]}]') > :old_head;
SELECT settle() >= 0;
SELECT * FROM children;
SELECT stream, version FROM receive('mailer');
SELECT * FROM verify();

SET client_min_messages = warning;
DROP EXTENSION event_store CASCADE;
DROP FUNCTION clear_notes;
DROP TABLE notes, children, parents;
DROP OWNED BY regress_tester;
DROP ROLE regress_tester;
