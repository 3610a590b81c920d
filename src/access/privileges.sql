-- This file ends the install script, so these commands reach every object.
-- Default privileges are taken back too: on these tables they would outrank every level.
DO $$
DECLARE
	grantees constant text := concat_ws(', ', 'PUBLIC', (
		SELECT string_agg(DISTINCT grantee::regrole::text, ', ')
		FROM pg_catalog.pg_default_acl, pg_catalog.aclexplode(defaclacl)
		WHERE grantee <> 0 AND pg_catalog.pg_get_userbyid(grantee) <> current_user));
BEGIN
	EXECUTE 'REVOKE ALL ON ALL ROUTINES IN SCHEMA event_store FROM ' || grantees;
	EXECUTE 'REVOKE ALL ON ALL TABLES IN SCHEMA event_store FROM ' || grantees;
	EXECUTE 'REVOKE ALL ON ALL SEQUENCES IN SCHEMA event_store FROM ' || grantees;
	EXECUTE 'REVOKE ALL ON SCHEMA event_store FROM ' || grantees;
END $$;

-- Some helpers must be open to those who use the views and functions that call them.
DO $$
DECLARE
	helper regprocedure;
BEGIN
	FOR helper IN SELECT oid FROM pg_catalog.pg_proc
		WHERE pronamespace = 'event_store'::regnamespace AND pg_catalog.obj_description(oid, 'pg_proc') IS NULL
	LOOP
		EXECUTE pg_catalog.format('COMMENT ON ROUTINE %s IS %L', helper, 'internal: may change in any release');
	END LOOP;
END $$;

SELECT event_store.set_level('pg_monitor', 'monitor');
