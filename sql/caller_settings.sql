-- Code that runs as its owner sees neither the caller's temporary objects nor the caller's settings.
CREATE EXTENSION event_store;
CREATE SCHEMA test;
CREATE ROLE regress_writer;
SET search_path = test, event_store;
SELECT grant_access('regress_writer', 'write');
\pset format unaligned
\pset tuples_only on

-- Each way in which code can choose a path that leaves pg_temp out, or puts it first.
CREATE TABLE audit (way text);
CREATE FUNCTION by_clause(e event) RETURNS void LANGUAGE plpgsql SET search_path = test
	AS $$ BEGIN INSERT INTO audit VALUES ('clause'); END $$;
CREATE FUNCTION helper() RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path = pg_temp, test
	AS $$ INSERT INTO audit VALUES ('helper') $$;
CREATE FUNCTION in_body(e event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	PERFORM helper();
	SET LOCAL search_path = test;
	INSERT INTO audit VALUES ('statement');
	PERFORM set_config('search_path', 'test', true);
	INSERT INTO audit VALUES ('set_config');
END $$;
SELECT create_projection(name, handler => name, mode => 'inline', categories => '{a}')
FROM unnest('{by_clause, in_body}'::text[]) name;

SET ROLE regress_writer;
CREATE TEMP TABLE audit (way text);
SELECT append('a-1', 'T');
RESET ROLE;
SELECT count(*) FROM pg_temp.audit;
TABLE test.audit;

-- The session's own path is left as it is, after an error too.
SELECT append('a-1', 'T', expected_version => 0);
SET search_path = test, event_store;
SHOW search_path;

SET default_text_search_config = english;
CREATE FUNCTION printed(d jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
	RETURN jsonb_build_object('printed', ARRAY[to_tsvector('running')::text, quote_ident('a'),
		(1 = NULL)::text, (1 / 3::float8)::text, 'a\b', current_setting('timezone_abbreviations'),
		current_setting('plpgsql.check_asserts')]);
END $$;
CREATE FUNCTION fold(s jsonb, e event) RETURNS jsonb LANGUAGE sql RETURN printed(s) || e.data;
SELECT create_projection('folded', 'fold', mode => 'inline', categories => '{b}');
SELECT register_event_type('Old', 2, upcast => 'printed');

SET default_text_search_config = simple;
SET quote_all_identifiers = on;
SET transform_null_equals = on;
SET extra_float_digits = -10;
SET standard_conforming_strings = off;
SET timezone_abbreviations = 'India';
SET plpgsql.check_asserts = off;
SELECT append('b-1', 'T'), append('c-1', 'Old');
SELECT state FROM folded UNION ALL SELECT data FROM read_stream('c-1');
RESET ALL;

-- A revision keeps the first one's time zone, and a SET clause overrides it.
SET search_path = test, event_store;
CREATE FUNCTION zone_of(s jsonb, e event) RETURNS jsonb RETURN to_jsonb(current_setting('TimeZone'));
SET TimeZone = 'Asia/Tokyo';
SELECT create_projection('zones', 'zone_of', mode => 'live');
SET TimeZone = 'UTC';
SELECT create_projection('zones', 'zone_of', mode => 'live', revision => 2), state('zones', 'b-1');
ALTER FUNCTION zone_of SET TimeZone = 'Europe/Paris';
SELECT state('zones', 'b-1');
RESET ALL;

SET client_min_messages = warning;
DROP EXTENSION event_store CASCADE;
DROP SCHEMA test CASCADE;
DROP OWNED BY regress_writer;
DROP ROLE regress_writer;
