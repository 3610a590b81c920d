-- What users add to a store by hand. It runs on 0.1.0 and on a fresh store alike.
CREATE ROLE deployer LOGIN;
GRANT USAGE ON SCHEMA event_store TO deployer;
GRANT EXECUTE ON FUNCTION append, read_all, health TO deployer;
GRANT EXECUTE ON FUNCTION create_projection, create_subscription, rebuild, forget, verify
	TO deployer WITH GRANT OPTION;
GRANT SELECT ON stored_events TO deployer;
GRANT SELECT (name, status) ON projections TO deployer;

CREATE ROLE "careful writer" LOGIN;
SELECT grant_access('"careful writer"', 'write');
REVOKE EXECUTE ON FUNCTION close_stream FROM "careful writer";

CREATE VIEW own_view AS
SELECT e.stream, stream_version(e.stream), state('on_demand', e.stream), p.status
FROM read_stream('account-3') e, projections p WHERE p.name = 'balances';
CREATE FUNCTION own_function() RETURNS bigint BEGIN ATOMIC SELECT append('own-1', 'Met'); END;

CREATE ROLE updater LOGIN SUPERUSER;
ALTER DEFAULT PRIVILEGES FOR ROLE updater GRANT ALL ON TABLES TO stranger;
ALTER DEFAULT PRIVILEGES FOR ROLE updater GRANT ALL ON SEQUENCES TO stranger;
ALTER DEFAULT PRIVILEGES FOR ROLE updater GRANT ALL ON FUNCTIONS TO stranger;

-- Two projections with rows and snapshots. One's reducer is replaced, and no worker sees that.
CREATE FUNCTION same_code(s jsonb, e event) RETURNS jsonb SET work_mem = '5MB'
	RETURN jsonb_build_object(category(e.stream), e.version);
CREATE FUNCTION other_code(s jsonb, e event) RETURNS jsonb RETURN '{"code": "first"}'::jsonb;
SELECT create_projection(name, name, categories => '{account}', snapshot_every => 2), pause(name)
FROM unnest('{same_code, other_code}'::text[]) name;
SELECT catch_up('same_code'), catch_up('other_code');
CREATE OR REPLACE FUNCTION other_code(s jsonb, e event) RETURNS jsonb RETURN '{"code": "second"}'::jsonb;

-- What report_of_definitions leaves out, and an update could get wrong.
CREATE VIEW report_of_catalog (item, value) AS
WITH members AS (
	SELECT classid, objid, (pg_identify_object(classid, objid, 0)).* FROM pg_depend
	JOIN pg_extension e ON e.oid = refobjid WHERE deptype = 'e' AND extname ^@ 'event_store')
SELECT type || ' ' || identity, concat_ws(' ',
	(SELECT 'owned by ' || string_agg(refobjid::regrole::text, ', ') FROM pg_shdepend s
		WHERE (s.classid, s.objid, s.deptype) = (m.classid, m.objid, 'o')
			AND dbid = (SELECT oid FROM pg_database WHERE datname = current_database())),
	'initial privileges', ARRAY(SELECT unnest(initprivs)::text FROM pg_init_privs
		WHERE (classoid, objoid) = (classid, objid) ORDER BY 1))
FROM members m
UNION ALL
SELECT format('column %s.%s', identity, attname), concat_ws(' ', attcollation::regcollation, attacl,
	'compression ' || attcompression::text, 'default ' || pg_get_expr(adbin, adrelid))
FROM members JOIN pg_attribute ON classid = 'pg_class'::regclass AND attrelid = objid
LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
WHERE attnum > 0 AND NOT attisdropped
UNION ALL
SELECT format('constraint %s of %s', conname, identity), pg_get_constraintdef(c.oid)
FROM members JOIN pg_constraint c ON objid IN (conrelid, contypid)
UNION ALL
SELECT 'values of ' || identity, string_agg(enumlabel, ' ' ORDER BY enumsortorder)
FROM members JOIN pg_enum ON enumtypid = objid GROUP BY identity
UNION ALL
SELECT 'schema ' || nspname, ARRAY(SELECT unnest(nspacl)::text ORDER BY 1)::text
FROM pg_namespace WHERE nspname IN ('event_store', 'message_store')
UNION ALL
SELECT 'extension ' || extname, extversion FROM pg_extension;

-- What an update must leave exactly as it is: the objects that users' own may depend on, and the
-- files that hold the log.
CREATE VIEW report_of_identities (item, value) AS
SELECT oid::regprocedure::text, concat_ws(' ', oid, pg_get_function_result(oid)) FROM pg_proc
WHERE pronamespace = 'message_store'::regnamespace OR (pronamespace = 'event_store'::regnamespace
	AND obj_description(oid, 'pg_proc') !~ '^internal:'
	AND has_function_privilege('writer', oid, 'EXECUTE'))
UNION ALL
SELECT oid::regclass::text, concat_ws(' ', oid, relfilenode) FROM pg_class
WHERE relnamespace IN ('event_store'::regnamespace, 'message_store'::regnamespace)
	AND (relkind = 'v' AND has_table_privilege('admin', oid, 'SELECT')
		OR relname ~ '^(stored_(events|streams|tags)|archived_(segments|runs|ids))');

-- What no way of upgrading may change.
CREATE VIEW report_of_history (item, value) AS
SELECT 'events', md5(string_agg(e::text, '' ORDER BY position)) FROM events e
UNION ALL SELECT 'own view', md5(string_agg(v::text, '')) FROM own_view v
UNION ALL SELECT 'projection ' || name, concat_ws(' ', status, parked_keys, owner) FROM projections
	WHERE name IN ('balances', 'behind', 'stopped', 'half_rebuilt', 'on_demand', 'at_once');
