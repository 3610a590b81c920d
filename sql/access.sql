-- Access levels, and what must hold for every object of the extension.
CREATE EXTENSION event_store;
SET search_path = event_store, public;
CREATE ROLE regress_none;
CREATE ROLE regress_monitor IN ROLE pg_monitor;
CREATE ROLE regress_read;
CREATE ROLE "regress_write; --";
CREATE ROLE regress_member IN ROLE "regress_write; --";
CREATE ROLE regress_admin;
SELECT grant_access('regress_read', 'read'), grant_access('"regress_write; --"', 'write'),
	grant_access('regress_admin', 'admin');

CREATE FUNCTION pg_temp.try(role text, command text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	PERFORM set_config('role', role, true);
	EXECUTE command;
	RESET ROLE;
	RETURN 'yes';
EXCEPTION WHEN insufficient_privilege THEN
	RETURN '-';
END $$;

SELECT pg_temp.try('regress_none', command) AS none, pg_temp.try('regress_monitor', command) AS monitor,
	pg_temp.try('regress_read', command) AS read, pg_temp.try('regress_member', command) AS write,
	pg_temp.try('regress_admin', command) AS admin, command
FROM unnest(ARRAY[
	$$TABLE event_store.open_appends$$,
	$$SELECT e::event_store.event FROM event_store.events e$$,
	$$TABLE event_store.streams$$,
	$$SELECT event_store.stream_version('a')$$,
	$$SELECT event_store.read_stream('a')$$,
	$$SELECT event_store.read_all()$$,
	$$SELECT event_store.head()$$,
	$$SELECT event_store.position_at(now())$$,
	$$SELECT event_store.make_event('a', 'T')$$,
	$$SELECT event_store.append('a', 'T')$$,
	$$SELECT event_store.append_batch('a', '[]')$$,
	$$SELECT event_store.append_streams('[]')$$,
	$$INSERT INTO event_store.events (stream, type) VALUES ('a', 'T') RETURNING *$$,
	$$INSERT INTO event_store.events (stream, type, recorded_at) VALUES ('a', 'T', now())$$,
	$$SELECT event_store.grant_access('regress_read', 'read')$$,
	$$SELECT event_store.revoke_access('regress_none')$$,
	$$SELECT event_store.set_level('regress_none', NULL)$$,
	$$TABLE event_store.stored_events$$,
	$$TABLE event_store.position_counter$$,
	$$INSERT INTO event_store.stored_streams DEFAULT VALUES$$,
	$$SELECT nextval('event_store.position_counter')$$,
	$$CREATE TABLE event_store.mine ()$$,
	$$SET event_store.max_event_size = '100MB'$$]) command;

-- A level replaces the one before it.
SELECT grant_access('regress_admin', 'read');
SELECT pg_temp.try('regress_admin', $$SELECT event_store.head()$$) AS read,
	pg_temp.try('regress_admin', $$SELECT event_store.append('a', 'T')$$) AS append,
	pg_temp.try('regress_admin', $$INSERT INTO event_store.events (stream, type) VALUES ('a', 'T')$$) AS insert;

-- Revoking leaves nothing that would keep a role from being dropped.
SELECT revoke_access('regress_read'), revoke_access('"regress_write; --"'), revoke_access('regress_admin');
DROP ROLE regress_none, regress_monitor, regress_read, regress_member, "regress_write; --", regress_admin;

-- Each of the following lists the objects that break a rule.
CREATE TEMP VIEW functions AS SELECT * FROM pg_proc WHERE pronamespace = 'event_store'::regnamespace;
CREATE TEMP VIEW relations AS SELECT * FROM pg_class WHERE relnamespace = 'event_store'::regnamespace;

SELECT proname AS open_to_public FROM functions WHERE has_function_privilege('public', oid, 'EXECUTE')
UNION ALL SELECT relname FROM relations, aclexplode(relacl) WHERE grantee = 0
UNION ALL SELECT 'the schema' WHERE has_schema_privilege('public', 'event_store', 'USAGE, CREATE');

-- A role that makes dumps keeps its own grants on the tables, whatever becomes of its level.
BEGIN;
CREATE ROLE regress_dumper;
GRANT SELECT ON ALL TABLES IN SCHEMA event_store TO regress_dumper;
SELECT revoke_access('regress_dumper');
SELECT relname AS lost FROM relations WHERE relkind = 'r' AND NOT has_table_privilege('regress_dumper', oid, 'SELECT');
ROLLBACK;

SELECT relname AS not_dumped FROM relations, pg_extension
WHERE extname = 'event_store' AND relkind IN ('r', 'p', 'S') AND relations.oid <> ALL (extconfig)
	AND relname NOT IN ('differing_keys', 'last_jump_place');

SELECT proname AS path_not_pinned FROM functions f JOIN pg_language l ON l.oid = prolang
WHERE prokind <> 'p' AND lanname NOT IN ('c', 'internal') AND prosqlbody IS NULL
	AND NOT coalesce('search_path=pg_catalog, pg_temp' = ANY (proconfig), false);

DROP VIEW functions, relations;
DROP EXTENSION event_store;
DROP SCHEMA event_store;

-- Default privileges do not reach the store: a role can be dropped only if it has none left.
CREATE ROLE regress_default;
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO regress_default;
ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO regress_default;
ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO regress_default;
ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO regress_default;
CREATE EXTENSION event_store;
ALTER DEFAULT PRIVILEGES REVOKE ALL ON TABLES FROM regress_default;
ALTER DEFAULT PRIVILEGES REVOKE ALL ON SEQUENCES FROM regress_default;
ALTER DEFAULT PRIVILEGES REVOKE ALL ON FUNCTIONS FROM regress_default;
ALTER DEFAULT PRIVILEGES REVOKE ALL ON SCHEMAS FROM regress_default;
DROP ROLE regress_default;

DROP EXTENSION event_store;
DROP SCHEMA event_store;
