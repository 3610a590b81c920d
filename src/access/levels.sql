-- A level is nothing but grants, so it follows a renamed role and is dumped like any privilege.
CREATE FUNCTION event_store.set_level(role regrole, level text) RETURNS void
	LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	levels constant text[] := ARRAY['monitor', 'read', 'write', 'admin'];
	was_admin bool;
	command text;
BEGIN
	PERFORM FROM pg_roles WHERE oid = event_store.require(role, 'role');
	IF NOT FOUND THEN
		RAISE 'role % does not exist', role USING ERRCODE = 'undefined_object',
			HINT = 'Name a role, or a group that the roles in question are members of.';
	END IF;
	-- Revoking an owner's privileges would break the store if the owner ceased to be a superuser.
	IF role = (SELECT extowner FROM pg_extension WHERE extname = 'event_store') THEN
		RETURN;
	END IF;

	-- Two transactions that change one object's privileges at once would fail, not wait.
	LOCK TABLE event_store.required_levels IN EXCLUSIVE MODE;
	was_admin := EXISTS (SELECT FROM pg_proc, aclexplode(proacl)
		WHERE pronamespace = 'event_store'::regnamespace AND proname = 'grant_access' AND grantee = role);
	EXECUTE format('REVOKE ALL ON ALL ROUTINES IN SCHEMA event_store FROM %s', role);
	EXECUTE format('REVOKE ALL ON SCHEMA event_store FROM %s', role);
	-- Only admins get tables. Another role that makes dumps has its own grants on them, which stay.
	FOR command IN
		SELECT format('REVOKE ALL ON event_store.%I FROM %s', name, role)
		FROM event_store.required_levels r, unnest(r.names) name
		JOIN pg_class c ON c.relname = name AND c.relnamespace = 'event_store'::regnamespace
		WHERE r.privilege = 'SELECT' AND (c.relkind = 'v' OR was_admin)
	LOOP
		EXECUTE command;
	END LOOP;
	IF level IS NULL THEN
		RETURN;
	END IF;

	EXECUTE format('GRANT USAGE ON SCHEMA event_store TO %s', role);
	FOR command IN
		SELECT format('GRANT %s ON %s TO %s', r.privilege,
			coalesce('ROUTINE ' || p.oid::regprocedure, format('event_store.%I', name)), role)
		FROM event_store.required_levels r CROSS JOIN unnest(r.names) name
		LEFT JOIN pg_proc p ON r.privilege = 'EXECUTE' AND p.proname = name
			AND p.pronamespace = 'event_store'::regnamespace
		WHERE array_position(levels, r.level) <= array_position(levels, set_level.level)
	LOOP
		EXECUTE command;
	END LOOP;
END $$;

CREATE FUNCTION event_store.grant_access(role regrole, level text) RETURNS void
	LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF event_store.require(level, 'level') NOT IN ('read', 'write', 'admin') THEN
		RAISE 'unknown access level "%"', level USING ERRCODE = 'invalid_parameter_value',
			HINT = 'The levels are read, write and admin.';
	END IF;
	PERFORM event_store.set_level(role, level);
END $$;
COMMENT ON FUNCTION event_store.grant_access IS 'sets a role''s level: read, write or admin';

CREATE FUNCTION event_store.revoke_access(role regrole) RETURNS void
	LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
	RETURN event_store.set_level(role, CASE WHEN role::text = 'pg_monitor' THEN 'monitor' END);
COMMENT ON FUNCTION event_store.revoke_access IS 'takes a role''s level away';

INSERT INTO event_store.required_levels VALUES ('admin', 'EXECUTE', '{grant_access, revoke_access}');
