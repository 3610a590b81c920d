-- Definitions that are refused, and running create_projection again.
CREATE EXTENSION event_store;
CREATE SCHEMA test;
SET search_path = test, event_store;
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION try(arguments text, name text = 'p') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	hint text;
BEGIN
	EXECUTE format('SELECT create_projection(%L, %s)', name, arguments);
	RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
	GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
	RETURN format(E'%s %s\n  %s', SQLSTATE, SQLERRM, hint);
END $$;

-- Makes a table, and a reducer of the same name.
CREATE FUNCTION model(name text, columns text, kind text = '') RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('CREATE %s TABLE %I (%s)', kind, name, columns);
	EXECUTE format('CREATE FUNCTION %1$I(s %1$I, e event) RETURNS %1$I LANGUAGE sql AS ''SELECT s''', name);
	RETURN quote_literal(name);
END $$;

CREATE FUNCTION doc(s jsonb, e event) RETURNS jsonb LANGUAGE sql RETURN s;
CREATE FUNCTION handle(e event) RETURNS void LANGUAGE sql AS '';
CREATE FUNCTION clear() RETURNS void LANGUAGE sql AS '';
CREATE FUNCTION by_type(e event) RETURNS text LANGUAGE sql RETURN e.type;
CREATE FUNCTION by_version(e event) RETURNS bigint LANGUAGE sql RETURN e.version;
CREATE FUNCTION to_text(s jsonb, e event) RETURNS text LANGUAGE sql RETURN '';
CREATE FUNCTION pg_temp.fleeting(s jsonb, e event) RETURNS jsonb LANGUAGE sql AS 'SELECT s';

-- Arguments.
SELECT try($$'doc'$$, NULL);
SELECT try($$'doc'$$, '');
SELECT try($$'doc'$$, repeat('x', 64));
SELECT try($$'doc', mode => 'eager'$$);
SELECT try($$'doc', mode => NULL$$);
SELECT try($$'doc', on_error => 'ignore'$$);
SELECT try($$'doc', revision => 0$$);
SELECT try($$'doc', partitions => 0$$);
SELECT try($$'doc', partitions => 65$$);
SELECT try($$'doc', snapshot_every => 0$$);
SELECT try($$'doc', after => -1$$);
SELECT try($$'doc', categories => '{}'$$);
SELECT try($$'doc', categories => '{account-1}'$$);
SELECT try($$'doc', types => '{NULL}'$$);
SELECT try($$'doc', follows => '{user-1}'$$);

-- Combinations.
SELECT try($$categories => '{a}'$$);
SELECT try($$'doc', handler => 'handle'$$);
SELECT try($$handler => 'handle', key => 'by_type'$$);
SELECT try($$handler => 'handle', follows => '{a}'$$);
SELECT try($$handler => 'handle', mode => 'live'$$);
SELECT try($$'doc', reset => 'clear'$$);
SELECT try($$'doc', mode => 'inline', key => 'by_type'$$);
SELECT try($$'doc', mode => 'live', follows => '{a}'$$);
SELECT try($$'doc', mode => 'inline', partitions => 2$$);
SELECT try($$'doc', key => 'by_type', snapshot_every => 10$$);

-- Functions.
SELECT try($$'missing'$$);
SELECT try($$'doc(text, event)'$$);
SELECT try($$'to_text'$$);
SELECT try($$'handle'$$);
SELECT try($$'pg_temp.fleeting'$$) LIKE '22023 function % is temporary%';
SELECT try($$handler => 'by_type'$$);
SELECT try($$handler => 'handle', reset => 'handle'$$);
SELECT try($$'doc', key => 'handle'$$);
SELECT try($$'doc', key => 'by_version'$$);
SELECT model('twin', 'id text PRIMARY KEY');
CREATE FUNCTION twin(s jsonb, e event) RETURNS jsonb LANGUAGE sql RETURN s;
SELECT try($$'twin'$$) LIKE '42725 more than one function%';

-- Tables.
SELECT try(model('keyless', 'id text'));
SELECT try(model('deferred_key', 'id text PRIMARY KEY DEFERRABLE'));
SELECT try(model('volatile', 'id text PRIMARY KEY', 'UNLOGGED'));
SELECT try(model('numbered', 'id bigint PRIMARY KEY'));
SELECT try(model('pair', 'a text, b date, PRIMARY KEY (a, b)') || $$, key => 'by_type'$$);
SELECT try(model('by_float', 'id float8 PRIMARY KEY'));
SELECT left(try(model('by_' || n, 'id ' || type || ' PRIMARY KEY')), 5), type
FROM unnest('{real,interval,jsonb,int[],int4range}'::text[]) WITH ORDINALITY t (type, n);
SELECT try(model('computed', 'a text, id text GENERATED ALWAYS AS (a) STORED PRIMARY KEY'));
SELECT try(model('late', 'id text PRIMARY KEY, n int UNIQUE INITIALLY DEFERRED') || $$, mode => 'inline'$$);
SELECT try($$'doc'$$, 'keyless');
SELECT try($$'doc'$$, 'numbered');
INSERT INTO twin VALUES ('precious');
SELECT try($$'twin(twin, event)'$$);

-- None of that has left anything.
SELECT (SELECT count(*) FROM projections), to_regclass('p') IS NULL;

-- One table, one projection.
SELECT try(model('kept', 'id text PRIMARY KEY'), 'first');
SELECT try($$'kept'$$, 'second');

-- The same definition does nothing, in whatever order its filters come.
SELECT try($$'doc', categories => '{a,b}', revision => 2$$);
SELECT try($$'doc(jsonb, event)', categories => '{b,a,b}', revision => 2$$);

-- A migration may give another "after" each time, as head() does.
SELECT try($$'doc', categories => '{a,b}', revision => 2, after => 7$$);

-- A lower revision does nothing, even if its functions are gone.
SELECT try($$'missing', revision => 1$$);

-- These may change freely.
SELECT try($$'doc', categories => '{a,b}', revision => 2, partitions => 4, on_error => 'stop', snapshot_every => 5$$);
SELECT revision, partitions, on_error, snapshot_every, categories FROM projections WHERE name = 'p';

-- Nothing else may.
SELECT try($$'doc', categories => '{a}', revision => 2$$);
SELECT left(try($$'doc', categories => '{a,b}', revision => 2, $$ || change), 5), change
FROM unnest(ARRAY[$$types => '{T}'$$, $$key => 'by_type'$$, $$follows => '{c}'$$, $$mode => 'inline'$$]) change;

-- A handler cannot be replayed without a reset.
SELECT try($$handler => 'handle'$$, 'h');
SELECT try($$handler => 'handle', revision => 2, replay => true$$, 'h');
SELECT rebuild('h');
SELECT rebuild_key('h', 'a-1');

-- The verbs refuse an unknown name.
\set VERBOSITY sqlstate
SELECT drop_projection('nobody');
SELECT rebuild('nobody');
SELECT rebuild_key('nobody', 'a');
SELECT wait_for('nobody');
SELECT catch_up('nobody');
SELECT pause('nobody');
SELECT resume('nobody');
SELECT retry('nobody');
SELECT skip('nobody', 1);
SELECT wait_for(NULL);
SELECT wait_for('p', '-1s');
SELECT rebuild_key('p', NULL);

SET client_min_messages = warning;
DROP EXTENSION event_store CASCADE;
DROP SCHEMA test CASCADE;
