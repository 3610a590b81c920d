-- This file ends the install script, so it reaches every object. An update ends with updates/last.sql.
SELECT event_store.set_initial_privileges(older_objects => '{}');

DO $$
BEGIN
	EXECUTE 'REVOKE ALL ON SCHEMA event_store FROM ' || concat_ws(', ', 'PUBLIC', (
		SELECT string_agg(DISTINCT grantee::regrole::text, ', ')
		FROM pg_catalog.pg_default_acl, pg_catalog.aclexplode(defaclacl)
		WHERE grantee <> 0 AND pg_catalog.pg_get_userbyid(grantee) <> current_user));
END $$;
GRANT USAGE ON SCHEMA event_store TO pg_monitor;
