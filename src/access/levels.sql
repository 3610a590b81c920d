-- Returns the role's name.
CREATE FUNCTION event_store.begin_grant(role regrole) RETURNS name
	LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	role_name constant name := rolname FROM pg_roles WHERE oid = event_store.require(role, 'role');
BEGIN
	IF role_name IS NULL THEN
		RAISE 'role % does not exist', role USING ERRCODE = 'undefined_object',
			HINT = 'Name a role, or a group that the roles in question are members of.';
	END IF;

	-- Two transactions that change one object's privileges at once would fail, not wait.
	LOCK TABLE event_store.required_levels IN EXCLUSIVE MODE;
	RETURN role_name;
END $$;

-- Gives or takes what a role needs for its subscriptions, beyond its level.
CREATE FUNCTION event_store.fit_subscription_privileges(role regrole) RETURNS void
	LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	own_level constant text := level FROM event_store.grantees WHERE role_id = role;
	functions constant text := string_agg(identity, ', ') FROM event_store.securables
		WHERE kind = 'ROUTINE' AND name IN ('receive', 'ack', 'nack', 'extend_lease', 'delivered_event');
BEGIN
	IF role = (SELECT extowner FROM pg_extension WHERE extname = 'event_store') THEN
		NULL; -- It has them all.
	ELSIF EXISTS (SELECT FROM event_store.stored_grants g
		WHERE g.role = pg_get_userbyid(fit_subscription_privileges.role) AND subscriptions <> '{}')
	THEN
		EXECUTE format('GRANT USAGE ON SCHEMA event_store TO %s', role);
		EXECUTE format('GRANT EXECUTE ON FUNCTION event_store.sign_of_subscriptions, %s TO %s', functions, role);
	ELSIF EXISTS (SELECT FROM event_store.securables, aclexplode(acl)
		WHERE name = 'sign_of_subscriptions' AND grantee = role)
	THEN
		EXECUTE format('REVOKE ALL ON FUNCTION event_store.sign_of_subscriptions FROM %s', role);
		IF own_level IS NULL OR own_level = 'read' THEN
			EXECUTE format('REVOKE ALL ON FUNCTION %s FROM %s', functions, role);
		END IF;
		IF NOT EXISTS (SELECT FROM event_store.securables, aclexplode(acl) WHERE grantee = role) THEN
			EXECUTE format('REVOKE ALL ON SCHEMA event_store FROM %s', role);
		END IF;
	END IF;
	DELETE FROM event_store.stored_grants g WHERE g.role <> '' AND NOT is_limited AND subscriptions = '{}';
	PERFORM event_store.record_granted_roles();
END $$;

-- A level is nothing but grants, so it follows a renamed role and is dumped like any privilege.
CREATE FUNCTION event_store.set_level(role regrole, level text) RETURNS void
	LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	levels constant text[] := ARRAY['monitor', 'read', 'write', 'admin'];
	role_name constant name := event_store.begin_grant(role);
	stays_limited constant bool := level IN ('read', 'write', 'admin') AND event_store.is_limited(role);
	was_admin bool;
	command text;
BEGIN
	-- Revoking an owner's privileges would break the store if the owner ceased to be a superuser.
	IF role = (SELECT extowner FROM pg_extension WHERE extname = 'event_store') THEN
		RETURN;
	END IF;

	IF stays_limited AND level = 'admin' THEN
		RAISE 'role % is limited, and cannot be an admin', role USING ERRCODE = 'object_not_in_prerequisite_state',
			HINT = 'Call revoke_access first, which lifts its limits.';
	END IF;
	IF level IS NULL OR level = 'monitor' THEN
		DELETE FROM event_store.stored_grants g WHERE g.role = role_name;
	END IF;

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
	PERFORM event_store.fit_subscription_privileges(role);
	IF level IS NULL THEN
		RETURN;
	END IF;

	IF stays_limited THEN
		EXECUTE format('GRANT EXECUTE ON FUNCTION event_store.sign_of_limits TO %s', role);
	END IF;
	EXECUTE format('GRANT USAGE ON SCHEMA event_store TO %s', role);
	FOR command IN
		SELECT format('GRANT %s ON %s TO %s', r.privilege,
			coalesce('ROUTINE ' || p.oid::regprocedure, format('event_store.%I', name)), role)
		FROM event_store.required_levels r CROSS JOIN unnest(r.names) name
		LEFT JOIN pg_proc p ON r.privilege = 'EXECUTE' AND p.proname = name
			AND p.pronamespace = 'event_store'::regnamespace
		WHERE array_position(levels, r.level) <= array_position(levels, set_level.level)
			-- Monitoring counts everybody's events.
			AND (r.level <> 'monitor' OR stays_limited IS NOT TRUE)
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
COMMENT ON FUNCTION event_store.revoke_access IS 'takes away a role''s level, limits and subscriptions';

INSERT INTO event_store.required_levels VALUES ('admin', 'EXECUTE', '{grant_access, revoke_access}');
