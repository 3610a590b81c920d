-- All that can happen to what a definition names either works, is refused, or shows in health().
CREATE EXTENSION event_store;
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;

-- One transaction keeps workers out of it.
BEGIN;
CREATE ROLE regress_owner;
CREATE ROLE regress_heir;
CREATE ROLE regress_other;
CREATE ROLE regress_nobody;
CREATE SCHEMA app AUTHORIZATION regress_other;
CREATE SCHEMA spare;
GRANT ALL ON SCHEMA app, spare TO PUBLIC;
SET search_path = app, event_store;
SELECT grant_access('regress_owner', 'admin'), grant_access('regress_heir', 'read'),
	grant_access('regress_other', 'read');

SET ROLE regress_owner;
CREATE TABLE branches (name text PRIMARY KEY);
INSERT INTO branches VALUES ('north');
CREATE TABLE sums (id text PRIMARY KEY, n int NOT NULL DEFAULT 0,
	branch text DEFAULT 'north' REFERENCES branches ON DELETE CASCADE ON UPDATE SET NULL);
GRANT ALL ON sums TO regress_other;
CREATE TABLE parts (id text PRIMARY KEY, n int NOT NULL DEFAULT 0) PARTITION BY LIST (id);
CREATE TABLE part PARTITION OF parts FOR VALUES IN ('a-1', 'a-2');
CREATE TABLE handled (n int);
CREATE FUNCTION amount(e event) RETURNS int LANGUAGE sql RETURN (e.data->'n')::int;
CREATE FUNCTION add(s sums, e event) RETURNS sums LANGUAGE plpgsql
	AS $$ BEGIN s.n := s.n + amount(e); RETURN s; END $$;
CREATE FUNCTION add_part(s parts, e event) RETURNS parts LANGUAGE sql RETURN ROW(s.id, s.n + amount(e))::parts;
CREATE FUNCTION latest(s jsonb, e event) RETURNS jsonb LANGUAGE sql RETURN e.data;
CREATE FUNCTION key_of(e event) RETURNS text LANGUAGE sql RETURN e.type;
CREATE FUNCTION handle(e event) RETURNS void LANGUAGE sql BEGIN ATOMIC INSERT INTO handled VALUES (1); END;
CREATE FUNCTION clear() RETURNS void LANGUAGE sql BEGIN ATOMIC DELETE FROM handled; END;
CREATE FUNCTION up(d jsonb) RETURNS jsonb LANGUAGE sql RETURN jsonb_build_object('n', d->'old');
CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NEW; END $$;
SELECT register_event_type('T', 2, upcast => 'up');
SELECT create_projection('sums', 'add', mode => 'inline'), create_projection('parts', 'add_part'),
	create_projection('docs', 'latest', key => 'key_of'),
	create_projection('handled', handler => 'handle', reset => 'clear');
SELECT append('a-1', 'T', '{"old": 1}'), append('a-2', 'T', '{"old": 2}');
RESET ROLE;

CREATE FUNCTION spare.rows_equal_replay() RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
	p record;
	same bool;
BEGIN
	PERFORM catch_up(name) FROM projections WHERE mode = 'async' OR status = 'rebuilding';
	FOR p IN SELECT * FROM projections WHERE read_model IS NOT NULL AND key IS NULL LOOP
		EXECUTE format('SELECT every(state(%L, stream) IS NOT DISTINCT FROM to_jsonb(m))
			FROM streams LEFT JOIN %s m ON m.id = stream', p.name, p.read_model) INTO same;
		CONTINUE WHEN same;
		RETURN false;
	END LOOP;
	RETURN true;
END $$;
SELECT spare.rows_equal_replay();

-- Runs the commands, then those that health() advises, then an append, and undoes it all.
CREATE FUNCTION spare.outcome(commands text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	said text[];
	f record;
	hint text;
BEGIN
	BEGIN
		EXECUTE commands;
	EXCEPTION WHEN OTHERS THEN
		GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
		RETURN format('refused with %s%s: %s', SQLSTATE, CASE WHEN hint = '' THEN ' and no hint' END, SQLERRM);
	END;
	RESET ROLE;
	FOR round IN 1..6 LOOP
		SELECT * INTO f FROM health() WHERE finding IN ('broken_binding', 'stale', 'check_failed');
		EXIT WHEN NOT FOUND;
		said := said || format('%s %s (%s)', f.subject, f.finding, substring(f.command FROM '(?:event_store\.)(\w+)|$'));
		EXECUTE f.command;
	END LOOP;
	PERFORM append('a-1', 'T', '{"old": 4}');
	RAISE SQLSTATE 'UNDO0' USING MESSAGE = concat(coalesce(array_to_string(said, ', '), 'works'),
		CASE WHEN NOT spare.rows_equal_replay() THEN ', BUT THE ROWS ARE WRONG' END);
EXCEPTION WHEN OTHERS THEN
	RETURN CASE WHEN SQLSTATE = 'UNDO0' THEN SQLERRM ELSE 'FAILS LATER: ' || SQLERRM END;
END $$;

CREATE FUNCTION spare.try(cases text) RETURNS SETOF text LANGUAGE sql AS $$
	SELECT E'  ' || trim(c, E'\n') || E'\n    => ' || spare.outcome(c) FROM regexp_split_to_table(cases, E'\n(?=\\S)') c
	WHERE c <> ''
$$;

\set ECHO none
\echo Names are followed.
SELECT spare.try($cases$
ALTER FUNCTION add RENAME TO x; ALTER FUNCTION key_of RENAME TO y; ALTER FUNCTION up RENAME TO z
ALTER FUNCTION handle SET SCHEMA spare; ALTER FUNCTION clear RENAME TO x; SELECT rebuild('handled')
ALTER FUNCTION up SET SCHEMA spare; ALTER FUNCTION add_part SET SCHEMA spare
ALTER TABLE sums RENAME TO x; ALTER TABLE parts SET SCHEMA spare; ALTER TABLE docs RENAME TO "Y y"
ALTER TABLE handled RENAME TO x; ALTER TABLE parts RENAME n TO total; ALTER FUNCTION add RENAME TO y
ALTER SCHEMA app RENAME TO "New app"
ALTER TABLE sums RENAME TO x; CREATE TABLE sums (n int); INSERT INTO sums VALUES (1)
ALTER TABLE sums RENAME TO x; DELETE FROM x
$cases$);

\echo Functions are replaced or dropped.
SELECT spare.try($cases$
CREATE OR REPLACE FUNCTION latest(s jsonb, e event) RETURNS jsonb RETURN e.data
CREATE OR REPLACE FUNCTION latest(s jsonb, e event) RETURNS jsonb RETURN s
CREATE OR REPLACE FUNCTION latest(s jsonb, e event) RETURNS jsonb RETURN s; ALTER FUNCTION latest RENAME TO x
CREATE OR REPLACE FUNCTION latest(s jsonb, e event) RETURNS jsonb RETURN s;
  CREATE OR REPLACE FUNCTION latest(s jsonb, e event) RETURNS jsonb RETURN e.data
CREATE OR REPLACE FUNCTION key_of(e event) RETURNS text RETURN e.stream
CREATE OR REPLACE FUNCTION handle(e event) RETURNS void LANGUAGE sql AS ''
CREATE OR REPLACE FUNCTION clear() RETURNS void LANGUAGE sql AS 'DELETE FROM handled'
ALTER FUNCTION add SET TimeZone = 'Asia/Tokyo'
CREATE OR REPLACE FUNCTION up(d jsonb) RETURNS jsonb RETURN '{"n": 100}'::jsonb
DROP FUNCTION up; CREATE FUNCTION up(d jsonb) RETURNS jsonb RETURN '{"n": 100}'::jsonb
DROP FUNCTION up; CREATE FUNCTION up(d jsonb) RETURNS jsonb RETURN jsonb_build_object('n', d->'old')
SET ROLE regress_owner; DROP FUNCTION latest; CREATE FUNCTION latest(s jsonb, e event) RETURNS jsonb RETURN e.data
DROP FUNCTION add
DROP FUNCTION key_of
DROP FUNCTION clear
DROP FUNCTION up
ALTER FUNCTION up RENAME TO x; DROP FUNCTION x
DROP SCHEMA app CASCADE
$cases$);

\echo The owner of the schema, who is not trusted, tries to supply code.
SELECT spare.try($cases$
SET ROLE regress_other; DROP FUNCTION up; CREATE FUNCTION up(d jsonb) RETURNS jsonb RETURN d
SET ROLE regress_other; DROP FUNCTION clear; CREATE FUNCTION clear() RETURNS void LANGUAGE sql AS ''
SET ROLE regress_other; CREATE FUNCTION x(s jsonb, e event) RETURNS jsonb RETURN s; DROP FUNCTION latest;
  ALTER FUNCTION x RENAME TO latest
SET ROLE regress_other; CREATE FUNCTION spare.up(d jsonb) RETURNS jsonb RETURN d; DROP FUNCTION app.up;
  ALTER FUNCTION spare.up SET SCHEMA app
ALTER FUNCTION up OWNER TO regress_other; SET ROLE regress_other;
  CREATE OR REPLACE FUNCTION up(d jsonb) RETURNS jsonb RETURN d
ALTER FUNCTION add OWNER TO regress_other; SET ROLE regress_other; ALTER FUNCTION add SET search_path = spare
SET ROLE regress_other; CREATE TRIGGER t BEFORE INSERT ON sums FOR EACH ROW EXECUTE FUNCTION pass()
ALTER TABLE part OWNER TO regress_other; SET ROLE regress_other; ALTER TABLE part ADD CHECK (true)
ALTER TABLE docs OWNER TO regress_other; SET ROLE regress_other; CREATE INDEX ON docs (lower(key))
ALTER TABLE docs OWNER TO regress_other; SET ROLE regress_other; CREATE POLICY p ON docs USING (true)
ALTER TABLE docs OWNER TO regress_other; SET ROLE regress_other; CREATE RULE r AS ON INSERT TO docs DO NOTHING
SET ROLE regress_other; DROP TABLE docs;
  CREATE TABLE docs (key text PRIMARY KEY, state jsonb, version bigint, position bigint); GRANT ALL ON docs TO PUBLIC;
  RESET ROLE; SELECT append('a-1', 'T', '{"old": 0}'), catch_up('docs')
SET ROLE regress_other; DROP TABLE docs;
  CREATE TABLE docs (key text PRIMARY KEY, state jsonb, version bigint, position bigint)
$cases$);

\echo It tries by way of another table.
SELECT spare.try($cases$
ALTER TABLE sums OWNER TO regress_other; SET ROLE regress_other;
  CREATE TABLE x (id text); ALTER TABLE sums INHERIT x
CREATE TABLE x (id text); ALTER TABLE sums INHERIT x; ALTER TABLE x OWNER TO regress_other;
  ALTER TABLE sums OWNER TO regress_other; SET ROLE regress_other; ALTER TABLE x ADD CHECK (true)
ALTER TABLE sums OWNER TO regress_other; SET ROLE regress_other;
  CREATE TABLE x (LIKE sums) PARTITION BY LIST (id); ALTER TABLE x ATTACH PARTITION sums DEFAULT
DO $$ BEGIN EXECUTE format('GRANT CREATE ON DATABASE %I TO regress_other', current_database()); END $$;
  ALTER TABLE parts OWNER TO regress_other; SET ROLE regress_other;
  CREATE SCHEMA x CREATE TABLE y PARTITION OF app.parts (CHECK (true)) DEFAULT
SET ROLE regress_other; CREATE TABLE x (id text REFERENCES sums ON DELETE CASCADE)
SET ROLE regress_other; CREATE TABLE x (); ALTER TABLE x ADD id text REFERENCES sums ON DELETE SET NULL
SET ROLE regress_other; CREATE TABLE x (id text REFERENCES sums)
$cases$);

\echo A table of documents is there already.
SELECT spare.try($cases$
SET ROLE regress_other; CREATE TABLE x (key text PRIMARY KEY, state jsonb, version bigint, position bigint);
  SET ROLE regress_owner; SELECT create_projection('x', 'latest', key => 'key_of')
CREATE TABLE x (LIKE docs INCLUDING ALL); SELECT create_projection('x', 'latest', key => 'key_of')
CREATE TABLE x (LIKE docs INCLUDING ALL); INSERT INTO x TABLE docs; SELECT create_projection('x', 'latest')
SET ROLE regress_owner; SELECT drop_projection('docs'), create_projection('docs', 'latest', key => 'key_of')
SET ROLE regress_owner; SELECT drop_projection('docs'); CREATE TABLE x (LIKE docs INCLUDING ALL);
  INSERT INTO x TABLE docs; DROP TABLE docs; ALTER TABLE x RENAME TO docs; SELECT create_projection('docs', 'latest')
$cases$);

\echo Owners change.
SELECT spare.try($cases$
ALTER FUNCTION up OWNER TO regress_other; ALTER FUNCTION add OWNER TO regress_other
ALTER TABLE docs OWNER TO regress_other
ALTER ROLE regress_owner RENAME TO regress_renamed
ALTER FUNCTION up OWNER TO regress_other; ALTER ROLE regress_other RENAME TO regress_renamed
REASSIGN OWNED BY regress_owner TO regress_heir; DROP OWNED BY regress_owner; DROP ROLE regress_owner
REASSIGN OWNED BY regress_owner TO regress_nobody
DROP OWNED BY regress_owner
DROP ROLE regress_owner
SELECT revoke_access('regress_owner')
REVOKE EXECUTE ON FUNCTION up FROM PUBLIC, regress_owner
SELECT take_over('regress_owner')
$cases$);

\echo Read models are written or altered.
SELECT spare.try($cases$
UPDATE sums SET n = 0
UPDATE sums SET n = 0 WHERE false
UPDATE sums SET n = 0; SELECT rebuild('sums')
UPDATE sums SET n = 0; SELECT rebuild('sums'), catch_up('sums'); UPDATE sums SET n = 0
DO $$ BEGIN DELETE FROM sums; RAISE 'no'; EXCEPTION WHEN OTHERS THEN END $$
DO $$ BEGIN DELETE FROM sums; RAISE 'no'; EXCEPTION WHEN OTHERS THEN END $$; DELETE FROM sums
WITH d AS (DELETE FROM docs) SELECT
MERGE INTO sums USING (SELECT) s ON true WHEN MATCHED THEN DELETE
CREATE VIEW x AS TABLE sums; DELETE FROM x
SET LOCAL session_replication_role = replica; DELETE FROM sums; RESET session_replication_role
DELETE FROM part
TRUNCATE parts
TRUNCATE branches CASCADE; INSERT INTO branches VALUES ('north')
DELETE FROM branches; INSERT INTO branches VALUES ('north')
INSERT INTO branches VALUES ('south')
CREATE FUNCTION x(e event) RETURNS void LANGUAGE sql AS 'DELETE FROM docs';
  SELECT create_projection('x', handler => 'x'), catch_up('x'), drop_projection('x')
ALTER TABLE sums ADD note text, ADD CHECK (n >= 0); CREATE INDEX ON sums (n);
  CREATE TRIGGER t BEFORE INSERT ON sums FOR EACH ROW EXECUTE FUNCTION pass()
ALTER TABLE sums ALTER n SET DEFAULT 0
ALTER TABLE sums ALTER n SET DEFAULT 10
ALTER TABLE sums ALTER n TYPE int USING 0
ALTER TABLE docs SET UNLOGGED; ALTER TABLE docs SET LOGGED
ALTER TABLE sums DROP n, ADD n int DEFAULT 0
CREATE TABLE x (LIKE parts INCLUDING ALL); ALTER TABLE parts ATTACH PARTITION x DEFAULT
CREATE TABLE x (LIKE parts); INSERT INTO x VALUES ('b', 1); ALTER TABLE parts ATTACH PARTITION x DEFAULT
DROP TABLE part; CREATE TABLE part PARTITION OF parts DEFAULT
CREATE TABLE x (LIKE sums) PARTITION BY LIST (id); ALTER TABLE x ATTACH PARTITION sums DEFAULT;
  INSERT INTO x VALUES ('b', 1)
DROP TABLE docs
DROP TABLE docs; SELECT create_projection('docs', 'latest', key => 'key_of')
DROP TABLE parts CASCADE; CREATE TABLE parts (id text PRIMARY KEY, n int NOT NULL DEFAULT 0);
  CREATE FUNCTION add_part(s parts, e event) RETURNS parts RETURN ROW(s.id, s.n + amount(e))::parts;
  SELECT create_projection('parts', 'add_part')
$cases$);
\set ECHO all

-- No setting of the caller's makes a projection stale, or its definition another.
CREATE FUNCTION arrow(s jsonb, e event) RETURNS jsonb RETURN jsonb_build_object('to', U&'\2192\00FC');
SELECT create_projection('arrow', 'arrow');
SET LOCAL client_encoding = 'WIN1252';
SET LOCAL quote_all_identifiers = on;
SELECT create_projection('arrow', 'arrow');
SELECT count(*) FILTER (WHERE stale),
	(SELECT count(*) FROM health() WHERE finding IN ('broken_binding', 'stale', 'check_failed')) FROM projections;
RESET client_encoding;
RESET quote_all_identifiers;

-- COPY is a write too.
SAVEPOINT before_copy;
COPY sums (id) FROM stdin;
a-3
\.
SELECT name FROM projections WHERE stale;
ROLLBACK TO before_copy;
CREATE TABLE all_sums (LIKE sums INCLUDING DEFAULTS) PARTITION BY LIST (id);
ALTER TABLE all_sums ATTACH PARTITION sums DEFAULT;
COPY all_sums (id) FROM stdin;
a-3
\.
SELECT name FROM projections WHERE stale;
ROLLBACK TO before_copy;

-- A changed upcaster voids snapshots, even one that is saved afterwards from what was read before.
SELECT save_snapshot('a-1', 1, '{"n": 1}');
CREATE OR REPLACE FUNCTION up(d jsonb) RETURNS jsonb RETURN '{"n": 100}'::jsonb;
SELECT count(*) FROM saved_snapshots;
SELECT save_snapshot('a-1', 1, '{"n": 1}');
SELECT type, data FROM load('a-1');
SELECT save_snapshot('a-1', 1, '{"n": 100}');
SELECT type, data FROM load('a-1');
ROLLBACK;

DROP EXTENSION event_store;
