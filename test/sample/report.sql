-- All that can be learnt from a store. The catalog says what there is, so new objects are covered.
SET search_path = public, event_store;
SET client_encoding = 'UTF8';

CREATE FUNCTION digest_of(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	digest text;
BEGIN
	EXECUTE format($q$SELECT count(*) || ' ' || coalesce(md5(string_agg(r::text, '' ORDER BY r::text COLLATE "C")), '')
		FROM (%s) r$q$, query) INTO digest;
	RETURN digest;
END $$;

-- Names are bare in schema event_store, and qualified in message_store.
CREATE VIEW store_schemas AS
SELECT oid, nspname, coalesce(nullif(nspname, 'event_store') || '.', '') AS prefix
FROM pg_namespace WHERE nspname IN ('event_store', 'message_store');

CREATE VIEW store_relations AS
SELECT c.oid, prefix || relname AS name, relkind, relacl, reloptions, relreplident
FROM pg_class c JOIN store_schemas s ON s.oid = relnamespace;

CREATE VIEW store_functions AS
SELECT p.oid, prefix || proname AS name, format('%I.%I', nspname, proname) AS full_name, prokind,
	coalesce(proacl, acldefault('f', proowner)) AS proacl
FROM pg_proc p JOIN store_schemas s ON s.oid = pronamespace;

-- pg_upgrade parses printed definitions again, which gives their constants column names.
CREATE FUNCTION digest_of_definition(printed text) RETURNS text LANGUAGE sql
	RETURN md5(regexp_replace(printed, ' AS "?\w+"?', '', 'g'));

CREATE VIEW report_of_definitions (item, value) AS
SELECT p.oid::regprocedure::text, concat_ws(' ', digest_of_definition(pg_get_functiondef(p.oid)),
	obj_description(p.oid, 'pg_proc'), ARRAY(SELECT unnest(proacl)::text ORDER BY 1))
FROM store_functions p
UNION ALL
SELECT name, concat_ws(' ', relkind, relreplident, reloptions,
	ARRAY(SELECT a::text FROM unnest(relacl) a WHERE a::text !~ '^postgres=' ORDER BY 1),
	digest_of_definition(pg_get_viewdef(r.oid)), obj_description(r.oid, 'pg_class'), pg_get_indexdef(r.oid),
	ARRAY(SELECT (attname, atttypid::regtype, attnotnull, attstorage, attstattarget)
		FROM pg_attribute WHERE attrelid = r.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
	ARRAY(SELECT (pg_get_triggerdef(t.oid), tgenabled) FROM pg_trigger t WHERE tgrelid = r.oid ORDER BY tgname),
	(SELECT 'dumped ' || extcondition[array_position(extconfig, r.oid)] FROM pg_extension WHERE extname = 'event_store'))
FROM store_relations r;

-- Tables that a dump leaves out describe the server rather than the store.
CREATE VIEW report_of_rows (item, value) AS
SELECT c.oid::regclass::text, digest_of('TABLE ' || c.oid::regclass)
FROM pg_extension, unnest(extconfig, extcondition) dumped (relation, condition)
JOIN pg_class c ON c.oid = relation
WHERE extname = 'event_store' AND condition = '' AND relkind = 'r';

-- What users see, less what depends on the clock or on the positions that new events get.
CREATE TABLE sample_questions (query text PRIMARY KEY);
INSERT INTO sample_questions SELECT unnest(ARRAY[
	$$SELECT stream, version, type, data, metadata, schema_version, tags FROM events$$,
	$$SELECT row_number() OVER (), stream, version, data FROM read_all(raw => true)$$,
	$$SELECT row_number() OVER (), stream, version FROM read_tagged('[{"tags": ["classified:1"]}, {"types": ["Paid"]}]')$$,
	$$SELECT stream, e.version, data FROM (SELECT stream AS name FROM streams) s, read_stream(name, backward => true) e$$,
	$$SELECT stream, version, status FROM streams$$,
	$$SELECT version, type, data FROM load('account-3')$$,
	$$SELECT position_at(recorded_at) FROM read_stream('order-1')$$,
	$$SELECT v, state('on_demand', 'account-3', v) FROM generate_series(1, 20) v$$,
	$$SELECT state('on_demand', 'account-0'), state('balances', 'account-0')$$,
	$$SELECT name, status, lag_events, parked_keys, error, owner FROM projections$$,
	$$SELECT consumer, key, data, error, held_events FROM dead_letters$$,
	$$SELECT consumer, key, position, skipped_by FROM skipped_events$$,
	$$SELECT stream, problem FROM verify()$$,
	$$TABLE followed_streams$$,
	$$SELECT category, older_than FROM archive_policies$$,
	$$TABLE event_types$$,
	$$TABLE protected_fields$$,
	$$SELECT name, status, lag_events, parked_keys, leases FROM subscriptions$$,
	$$SELECT stream_name, position, data FROM message_store.get_category_messages('message')$$,
	$$TABLE mailed$$,
	$$TABLE effects$$]);

CREATE VIEW report_of_answers (item, value) AS
SELECT query, digest_of(query) FROM sample_questions
UNION ALL
SELECT read_model, digest_of(format($$SELECT to_jsonb(m) - 'position' FROM %s m$$, read_model))
FROM projections WHERE read_model IS NOT NULL AND mode <> 'live';
