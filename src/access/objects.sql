-- The extension's functions and relations, as GRANT names them.
CREATE VIEW event_store.securables AS
SELECT o.*
FROM (
	SELECT p.oid, 'ROUTINE' AS kind, proname::text AS name, proowner AS owner,
		coalesce(proacl, acldefault('f', proowner)) AS acl, p.tableoid AS catalog,
		(pg_identify_object(p.tableoid, p.oid, 0)).identity
	FROM pg_proc p WHERE pronamespace = (SELECT oid FROM pg_namespace WHERE nspname = 'event_store')
	UNION ALL
	SELECT c.oid, 'TABLE', relname, relowner, relacl, c.tableoid, format('event_store.%I', relname)
	FROM pg_class c WHERE relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = 'event_store')
		AND relkind IN ('r', 'p', 'v', 'f', 'S')) o
WHERE EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (o.catalog, o.oid, 'e'));

-- Closes the objects that a script has created to all but pg_monitor. Default privileges are taken
-- back too: on these tables they would outrank every level.
--
-- A GRANT or REVOKE in an extension's script records all of the object's privileges as its initial
-- ones, and dumps leave those out. So this must not touch an object that users have grants on.
CREATE FUNCTION event_store.set_initial_privileges(older_objects text[]) RETURNS void
	LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	object record;
BEGIN
	FOR object IN SELECT * FROM event_store.securables WHERE kind || oid <> ALL (older_objects) LOOP
		EXECUTE format('REVOKE ALL ON %s %s FROM %s', object.kind, object.identity, concat_ws(', ', 'PUBLIC', (
			SELECT string_agg(DISTINCT grantee::regrole::text, ', ') FROM aclexplode(object.acl)
			WHERE grantee NOT IN (0, object.owner))));

		IF EXISTS (SELECT FROM event_store.required_levels WHERE level = 'monitor' AND object.name = ANY (names)
			AND (privilege = 'EXECUTE') = (object.kind = 'ROUTINE'))
		THEN
			EXECUTE format('GRANT %s ON %s %s TO pg_monitor',
				CASE object.kind WHEN 'ROUTINE' THEN 'EXECUTE' ELSE 'SELECT' END, object.kind, object.identity);
		END IF;

		-- Some helpers must be open to those who use the views and functions that call them.
		IF object.kind = 'ROUTINE' AND obj_description(object.oid, 'pg_proc') IS NULL THEN
			EXECUTE format('COMMENT ON ROUTINE %s IS %L', object.identity, 'internal: may change in any release');
		END IF;
	END LOOP;
END $$;
