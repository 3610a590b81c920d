-- Whose rights a projection's code has, and who may see and steer it.
CREATE EXTENSION event_store;
CREATE SCHEMA test;
CREATE ROLE regress_owner;
CREATE ROLE regress_writer;
CREATE ROLE regress_monitor IN ROLE pg_monitor;
GRANT ALL ON SCHEMA test TO regress_owner, regress_writer;
SET search_path = test, event_store;
SELECT grant_access('regress_owner', 'admin'), grant_access('regress_writer', 'write');
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse

CREATE TABLE private (id text PRIMARY KEY);
CREATE FUNCTION private(s private, e event) RETURNS private LANGUAGE sql RETURN s;
CREATE FUNCTION withheld(s jsonb, e event) RETURNS jsonb LANGUAGE sql RETURN s;
REVOKE EXECUTE ON FUNCTION withheld FROM PUBLIC;

-- Being an admin of the store gives no right to other tables and functions.
SET ROLE regress_owner;
SELECT create_projection('p', 'private');
SELECT create_projection('p', 'withheld');

-- Each piece of code records who runs it, and whether it could get back to the session's role.
-- A reducer or a key function cannot write that down, and fails instead if it is wrong.
CREATE TABLE runs (place text, role name, could_reset bool);
CREATE FUNCTION note(place text) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
	could_reset bool := true;
BEGIN
	BEGIN
		RESET ROLE;
	EXCEPTION WHEN insufficient_privilege THEN
		could_reset := false;
	END;
	IF place IN ('reducer', 'key') THEN
		ASSERT current_user = 'regress_owner' AND NOT could_reset;
	ELSE
		INSERT INTO runs VALUES (place, current_user, could_reset);
	END IF;
	RETURN true;
END $$;
CREATE FUNCTION note_trigger() RETURNS trigger LANGUAGE plpgsql
	AS $$ BEGIN PERFORM note(TG_NAME); RETURN NULL; END $$;

CREATE TABLE kept (id text PRIMARY KEY CHECK (note('check')), noted bool DEFAULT note('default'));
CREATE TRIGGER row_trigger AFTER INSERT ON kept FOR EACH ROW EXECUTE FUNCTION note_trigger();
CREATE CONSTRAINT TRIGGER deferred_trigger AFTER INSERT ON kept INITIALLY DEFERRED
	FOR EACH ROW EXECUTE FUNCTION note_trigger();
CREATE FUNCTION keep(s kept, e event) RETURNS kept LANGUAGE sql AS $$ SELECT note('reducer'); SELECT s $$;
CREATE FUNCTION key_of(e event) RETURNS text LANGUAGE sql AS $$ SELECT note('key'); SELECT e.stream $$;
CREATE FUNCTION handle(e event) RETURNS void LANGUAGE sql AS $$ SELECT note('handler') $$;
CREATE FUNCTION clear() RETURNS void LANGUAGE sql AS $$ SELECT note('reset') $$;
SELECT create_projection('kept', 'keep', key => 'key_of', categories => '{a}'),
	create_projection('inline', handler => 'handle', reset => 'clear', categories => '{a}', mode => 'inline');

-- The writer has no right to those tables, and its own objects of the same names are not used.
SET ROLE regress_writer;
CREATE TEMP TABLE runs (place text, role name, could_reset bool);
SET search_path = pg_temp, test, event_store;
SELECT append('a-1', 'T');
SELECT wait_for('kept');
SELECT current_user, current_setting('search_path'), count(*) FROM pg_temp.runs;

-- A writer steers nothing.
SELECT create_projection('p', 'keep');
SELECT drop_projection('kept');
SELECT rebuild('kept');
SELECT rebuild_key('kept', 'a-1');
SELECT catch_up('kept');
SELECT pause('kept');
SELECT resume();
SELECT retry('kept');
SELECT skip('kept', 1);

-- A superuser's catch_up and rebuild lend it no rights.
RESET ROLE;
BEGIN;
SELECT append('a-2', 'T'), rebuild('kept'), catch_up('kept');
COMMIT;
SELECT rebuild('inline');
SELECT wait_for('inline');
SELECT count(*) FROM pg_temp.runs;
DROP TABLE pg_temp.runs;
SET search_path = test, event_store;
SELECT DISTINCT * FROM runs ORDER BY 1;

-- A trigger cannot be put off until the worker's commit.
SET ROLE regress_owner;
CREATE TABLE outbox (stream text);
CREATE CONSTRAINT TRIGGER late_trigger AFTER INSERT ON outbox INITIALLY DEFERRED
	FOR EACH ROW EXECUTE FUNCTION note_trigger();
CREATE FUNCTION put_off(e event) RETURNS void LANGUAGE plpgsql
	AS $$ BEGIN SET CONSTRAINTS ALL DEFERRED; INSERT INTO outbox VALUES (e.stream); END $$;
SELECT create_projection('put_off', handler => 'put_off', categories => '{a}');
SELECT wait_for('put_off');
SELECT DISTINCT * FROM runs WHERE place = 'late_trigger';

-- A monitor sees the status, but no text that may quote an event.
CREATE FUNCTION pry(e event) RETURNS void LANGUAGE sql AS $$ DELETE FROM private $$;
SELECT create_projection('pry', handler => 'pry', categories => '{a}');
SELECT wait_for('pry');
SET ROLE regress_monitor;
SELECT status, sqlstate, error IS NULL FROM event_store.projections WHERE name = 'pry';
TABLE event_store.dead_letters;
TABLE event_store.followed_streams;
SELECT event_store.wait_for('pry');

-- An owner that has lost its access is handed no more events.
RESET ROLE;
SELECT revoke_access('regress_owner'), revoke_access('regress_writer');
SELECT append('a-3', 'T');
SELECT drop_projection('inline');
SELECT append('a-3', 'T');
SELECT wait_for('kept');
SELECT status, error FROM projections WHERE name = 'kept';

SET client_min_messages = warning;
DROP EXTENSION event_store CASCADE;
DROP SCHEMA test CASCADE;
DROP ROLE regress_owner, regress_writer, regress_monitor;
