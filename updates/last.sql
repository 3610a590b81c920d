-- This file ends every update of event_store, and gives the new objects their privileges.

DO $$
DECLARE
	store_owner constant regrole := extowner FROM pg_catalog.pg_extension WHERE extname = 'event_store';
	older_objects text[];
	carried_grants text[];
	command text;
BEGIN
	SELECT array_agg(kind || oid) INTO older_objects FROM event_store.before_update;

	SELECT array_agg(format('GRANT %s ON %s %s TO %s %s', a.privilege_type, new.kind, new.identity,
		CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END,
		CASE WHEN a.is_grantable THEN 'WITH GRANT OPTION' END))
	INTO carried_grants
	FROM event_store.before_update old JOIN event_store.securables new USING (kind, name), aclexplode(old.acl) a
	WHERE new.kind || new.oid <> ALL (older_objects) AND a.grantee <> old.owner;
	DROP TABLE event_store.before_update;

	-- The store's own queries run as its owner, who need not be the superuser that updates it.
	-- Newest first, because a column's sequence can only move with its table.
	FOR command IN
		SELECT format('ALTER %s %s OWNER TO %s', kind, identity, store_owner) FROM (
			SELECT kind, oid, identity, owner FROM event_store.securables
			UNION ALL SELECT 'TYPE', t.oid, t.oid::regtype::text, typowner
			FROM pg_catalog.pg_type t LEFT JOIN pg_catalog.pg_class c ON c.oid = typrelid
			WHERE typnamespace = 'event_store'::regnamespace AND (typtype IN ('d', 'e') OR relkind = 'c')) o
		WHERE kind || oid <> ALL (older_objects) AND owner <> store_owner ORDER BY oid DESC
	LOOP
		EXECUTE command;
	END LOOP;

	PERFORM event_store.set_initial_privileges(older_objects);
	PERFORM event_store.run_outside_script(c) FROM unnest(carried_grants) c;
	PERFORM event_store.run_outside_script('SELECT event_store.complete_levels()');
END $$;

DROP FUNCTION event_store.run_outside_script;
