-- This file begins every update of event_store.

DO $$
BEGIN
	CREATE FUNCTION event_store.run_outside_script(command text) RETURNS void
		LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'es_run_outside_script';
EXCEPTION WHEN undefined_function THEN
	RAISE 'the server still runs the old version of the event_store library'
		USING ERRCODE = 'object_not_in_prerequisite_state',
		HINT = 'Restart the server, then run ALTER EXTENSION event_store UPDATE again.';
END $$;

-- last.sql needs to know which objects are new, and what was granted on those that a step replaced.
CREATE TABLE event_store.before_update AS
SELECT 'ROUTINE' AS kind, oid, proname::text AS name, proowner AS owner, proacl AS acl
FROM pg_catalog.pg_proc WHERE pronamespace = 'event_store'::regnamespace
UNION ALL
SELECT 'TABLE', oid, relname, relowner, relacl
FROM pg_catalog.pg_class WHERE relnamespace = 'event_store'::regnamespace
UNION ALL
SELECT 'TYPE', oid, typname, typowner, typacl
FROM pg_catalog.pg_type WHERE typnamespace = 'event_store'::regnamespace;

-- The sources list every level again. Like set_level, this waits for others who change privileges.
LOCK TABLE event_store.required_levels IN EXCLUSIVE MODE;
DELETE FROM event_store.required_levels;
