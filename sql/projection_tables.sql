-- Whatever a read model's table does to a write, the row is right or the projection says that it is not.
CREATE EXTENSION event_store;
SET search_path = public, event_store;
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
CREATE ROLE regress_keeper;
SELECT grant_access('regress_keeper', 'admin');

-- Policies that let the owner insert, and no more.
BEGIN;
CREATE TABLE users (k text PRIMARY KEY, n int NOT NULL DEFAULT 0, name text);
CREATE FUNCTION count_user(s users, e event) RETURNS users
	RETURN CASE e.type WHEN 'Left' THEN deleted(s) ELSE ROW(s.k, s.n + 1, e.data->>'name')::users END;
GRANT ALL ON users TO regress_keeper;
ALTER TABLE users ENABLE ROW LEVEL SECURITY;
CREATE POLICY reads ON users FOR SELECT USING (true);
CREATE POLICY inserts ON users FOR INSERT WITH CHECK (true);
SET ROLE regress_keeper;
SELECT create_projection('users', 'count_user', categories => '{user}', mode => 'inline');
RESET ROLE;
COMMIT;
SELECT append('user-1', 'Named', '{"name": "Ann"}');
SELECT append('user-1', 'Named', '{"name": "Anne"}');
SELECT append('user-1', 'Left');

-- A hidden row is not a missing one.
CREATE POLICY writes ON users USING (name IS DISTINCT FROM 'Ann');
DROP POLICY reads ON users;
SELECT append('user-1', 'Left');
ALTER POLICY writes ON users USING (true);
SELECT append('user-1', 'Named', '{"name": "Anne"}');
TABLE users;
ALTER TABLE users DISABLE ROW LEVEL SECURITY;

-- Triggers and rules that swallow a write, or send it to another key.
CREATE FUNCTION swallow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NULL; END $$;
CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.k := upper(NEW.k); RETURN NEW; END $$;
CREATE TRIGGER meddle BEFORE INSERT OR UPDATE OR DELETE ON users FOR EACH ROW EXECUTE FUNCTION swallow();
SELECT append('user-2', 'Named');
SELECT append('user-1', 'Named');
SELECT append('user-1', 'Left');
CREATE OR REPLACE TRIGGER meddle BEFORE INSERT ON users FOR EACH ROW EXECUTE FUNCTION shout();
SELECT append('user-2', 'Named');
DROP TRIGGER meddle ON users;
CREATE RULE keep AS ON DELETE TO users DO INSTEAD NOTHING;
SELECT append('user-1', 'Left');
SELECT append('user-1', 'Named', '{"name": "Annie"}');
TABLE users;

-- A null that the reducer leaves alone still meets its domain.
CREATE DOMAIN email AS text NOT NULL;
CREATE DOMAIN phone AS text CHECK (VALUE IS NOT NULL);
CREATE TABLE contacts (k text PRIMARY KEY, email email, phone phone);
CREATE FUNCTION contact(s contacts, e event) RETURNS contacts LANGUAGE plpgsql AS $$
BEGIN
	IF e.data ? 'email' THEN s.email := e.data->>'email'; END IF;
	IF e.data ? 'phone' THEN s.phone := e.data->>'phone'; END IF;
	RETURN s;
END $$;
SELECT create_projection('contacts', 'contact', categories => '{contact}');
INSERT INTO events (stream, type, data) VALUES ('contact-1', 'T', '{"phone": "1"}'),
	('contact-2', 'T', '{"email": "a"}'), ('contact-3', 'T', '{"email": "a", "phone": "1"}');
SELECT wait_for('contacts', allow_parked => true);
TABLE contacts;
SELECT key, error FROM dead_letters ORDER BY key;

-- A handler's deferred constraints are checked at once. The caller's own stay deferred.
CREATE TABLE plans (plan text PRIMARY KEY);
CREATE TABLE signups (plan text REFERENCES plans DEFERRABLE INITIALLY DEFERRED);
INSERT INTO plans VALUES ('free');
CREATE FUNCTION sign_up(e event) RETURNS void LANGUAGE sql AS $$ INSERT INTO signups VALUES (e.type) $$;
SELECT create_projection('signups', handler => 'sign_up', categories => '{signup}', mode => 'inline');
SELECT append('signup-1', 'gold');
BEGIN;
INSERT INTO signups VALUES ('pro');
SELECT append('signup-1', 'free');
INSERT INTO signups VALUES ('team');
INSERT INTO plans VALUES ('pro'), ('team');
COMMIT;
SELECT count(*) FROM signups;

-- So forget can replace the row of a paused projection in its own transaction.
CREATE TABLE people (k text PRIMARY KEY, name text UNIQUE DEFERRABLE INITIALLY DEFERRED,
	plan text REFERENCES plans DEFERRABLE INITIALLY DEFERRED);
CREATE FUNCTION person(s people, e event) RETURNS people
	RETURN ROW(s.k, e.data->>'name', CASE WHEN e.data->>'name' IS NULL THEN 'free' END)::people;
SELECT protect('Joined', '{name}');
SELECT create_projection('people', 'person', categories => '{person}');
SELECT append('person-1', 'Joined', '{"name": "Ann"}');
SELECT wait_for('people');
SELECT pause('people');
BEGIN;
SELECT forget('person-1');
TABLE people;
COMMIT;

SET client_min_messages = warning;
DROP EXTENSION event_store CASCADE;
DROP TABLE users, contacts, plans, signups, people CASCADE;
DROP FUNCTION swallow, shout;
DROP DOMAIN email, phone;
DROP OWNED BY regress_keeper;
DROP ROLE regress_keeper;
