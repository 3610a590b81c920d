-- Child tables follow their parent's rows.
CREATE EXTENSION event_store;
SET search_path = public, event_store;
\set SHOW_CONTEXT never
\pset tuples_only on
\pset format unaligned

-- One transaction keeps workers out of it.
BEGIN;
CREATE TABLE orders (id text PRIMARY KEY, items jsonb NOT NULL DEFAULT '{}');
CREATE TABLE lines (id text REFERENCES orders, sku text, n int NOT NULL CHECK (n > 0), PRIMARY KEY (id, sku));
CREATE TABLE units (id text, sku text, unit int, PRIMARY KEY (id, sku, unit), FOREIGN KEY (id, sku) REFERENCES lines);
CREATE FUNCTION edit(s orders, e event) RETURNS orders
	RETURN CASE e.type WHEN 'Gone' THEN deleted(s) ELSE ROW(s.id, jsonb_strip_nulls(s.items || e.data))::orders END;
CREATE FUNCTION lines_of(o orders) RETURNS SETOF lines LANGUAGE sql
	BEGIN ATOMIC SELECT o.id, key, value::int FROM jsonb_each_text(o.items); END;
CREATE FUNCTION units_of(o orders) RETURNS SETOF units LANGUAGE plpgsql
	AS $$ BEGIN RETURN QUERY SELECT id, sku, generate_series(1, n) FROM lines_of(o); END $$;
CREATE VIEW shown AS
SELECT (SELECT string_agg(concat_ws(':', id, sku, n), ' ' ORDER BY id, sku) FROM lines),
	(SELECT count(*) FROM units), status, (SELECT string_agg(key || ' ' || sqlstate, ', ' ORDER BY key) FROM dead_letters) AS parked
FROM projections WHERE name = 'orders';
SELECT protect('Gift', '{wrapping}');
SELECT append('o-1', 'Set', '{"a": 1, "b": 2}'), append('o-2', 'Set', '{"a": 1}');
SAVEPOINT undefined;

SELECT create_projection('orders', 'edit', children => '{lines_of, units_of}'), catch_up('orders');
TABLE shown;
SAVEPOINT start;

-- Only the child rows that change are written.
SELECT ctid AS place FROM lines WHERE (id, sku) = ('o-1', 'a') \gset
SELECT append('o-1', 'Set', '{"b": null, "c": 3}'), append('o-2', 'Gone'), catch_up('orders');
TABLE shown;
SELECT ctid = :'place' FROM lines WHERE (id, sku) = ('o-1', 'a');

-- A child's error parks its key, at the event that caused it.
SELECT append('o-1', 'Set', '{"d": 1}'), append('o-1', 'Set', '{"a": 0}'), append('o-3', 'Set', '{"a": "x"}'),
	append('o-4', 'Set', '{"a": 1}'), catch_up('orders');
TABLE shown;

-- An erasure reaches them.
ROLLBACK TO start;
SELECT append('o-1', 'Gift', '{"wrapping": 4}'), catch_up('orders');
TABLE shown;
SELECT forget('o-1'), delete_stream('o-2'), catch_up('orders');
TABLE shown;

-- A write from outside is noticed, and a rebuild undoes it, though no parent changes.
ROLLBACK TO start;
UPDATE lines SET n = 9;
DELETE FROM units WHERE unit = 2;
SELECT status FROM shown;
SELECT rebuild('orders'), catch_up('orders');
TABLE shown;

-- So is other code. A row that it fails for keeps its children, and parks its key.
CREATE OR REPLACE FUNCTION lines_of(o orders) RETURNS SETOF lines LANGUAGE sql
	BEGIN ATOMIC SELECT o.id, key, 2 / (2 - value::int) FROM jsonb_each_text(o.items); END;
SELECT status FROM shown;
SELECT rebuild('orders'), catch_up('orders');
TABLE shown;

-- Names are followed.
ROLLBACK TO start;
ALTER TABLE units RENAME TO pieces;
ALTER FUNCTION lines_of RENAME TO rows_of;
SELECT status, children FROM projections;

-- A child can be added with no replay, and works inline.
ROLLBACK TO undefined;
SELECT create_projection('orders', 'edit', mode => 'inline');
SELECT create_projection('orders', 'edit', mode => 'inline', children => '{lines_of}', revision => 2, replay => false);
SELECT append('o-2', 'Set', '{"b": 5}');
TABLE shown;
SET LOCAL event_store.disposable = on;
SELECT reset_store();
TABLE shown;

-- Mistakes.
ROLLBACK TO undefined;
CREATE FUNCTION pg_temp.try(arguments text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format($q$SELECT create_projection('orders', %s), catch_up('orders')$q$, arguments);
	RAISE '%', (SELECT min(error) FROM (SELECT error FROM dead_letters) e);
EXCEPTION WHEN OTHERS THEN
	RETURN SQLSTATE || ' ' || SQLERRM;
END $$;
CREATE TABLE numbered (n int, id text, PRIMARY KEY (n, id));
CREATE TABLE filled (id text PRIMARY KEY);
INSERT INTO filled VALUES ('mine');
CREATE FUNCTION numbers(o orders) RETURNS SETOF numbered LANGUAGE sql AS 'SELECT 1, o.id';
CREATE FUNCTION fill(o orders) RETURNS SETOF filled LANGUAGE sql AS 'SELECT o.id';
CREATE FUNCTION of_line(l lines) RETURNS SETOF units LANGUAGE sql AS 'SELECT l.id, l.sku, 1';
CREATE FUNCTION stray(o orders) RETURNS SETOF lines LANGUAGE sql AS $$ SELECT 'o-9', 'a', 1 $$;
CREATE FUNCTION double(o orders) RETURNS SETOF lines LANGUAGE sql AS $$ SELECT o.id, 'a', generate_series(1, 2) $$;
CREATE FUNCTION writing(o orders) RETURNS SETOF lines LANGUAGE sql AS 'DELETE FROM filled; TABLE lines';
SELECT pg_temp.try($$'edit', children => $$ || rest) FROM unnest(ARRAY[
	$$'{edit}'$$, $$'{numbers}'$$, $$'{fill}'$$, $$'{of_line}'$$, $$'{lines_of, stray}'$$, $$'{NULL}'$$,
	$$array_fill('lines_of'::text, '{17}')$$, $$'{lines_of}', mode => 'live'$$,
	$$'{stray}'$$, $$'{double}'$$, $$'{writing}'$$]) rest;
ROLLBACK;

DROP EXTENSION event_store;
DROP SCHEMA event_store;
