-- A grant is of the subscription's id, so it does not pass to another of the same name.
CREATE FUNCTION event_store.set_subscription_grant(role regrole, name text, is_granted bool) RETURNS void
	LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	role_name constant name := event_store.begin_grant(role);
	subscription constant int := id FROM event_store.consumers c
		WHERE c.name = event_store.require(set_subscription_grant.name, 'name') AND is_subscription;
BEGIN
	IF subscription IS NULL THEN
		RAISE 'subscription "%" does not exist', event_store.require(name, 'name')
			USING ERRCODE = 'undefined_object', HINT = 'View event_store.subscriptions lists them.';
	END IF;
	INSERT INTO event_store.stored_grants VALUES (role_name), ('') ON CONFLICT DO NOTHING;
	UPDATE event_store.stored_grants g SET subscriptions = ARRAY(
		SELECT id FROM event_store.consumers
		WHERE CASE id WHEN subscription THEN is_granted ELSE id = ANY (subscriptions) END ORDER BY id)
	WHERE g.role = role_name;
	PERFORM event_store.fit_subscription_privileges(role);
END $$;

CREATE FUNCTION event_store.grant_subscription(role regrole, name text) RETURNS void
	LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
	RETURN event_store.set_subscription_grant(role, name, true);
COMMENT ON FUNCTION event_store.grant_subscription IS
	'lets a role receive and acknowledge all of one subscription, whatever its level and limits';

CREATE FUNCTION event_store.revoke_subscription(role regrole, name text) RETURNS void
	LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
	RETURN event_store.set_subscription_grant(role, name, false);
COMMENT ON FUNCTION event_store.revoke_subscription IS 'undoes grant_subscription';

-- A role that is marked as limited, and has no row that says to what, has no category.
CREATE VIEW event_store.grants AS
SELECT coalesce(g.role, r.rolname)::text COLLATE "default" AS role, h.level,
	CASE WHEN h.is_limited AND g.is_limited IS NOT TRUE THEN '{}' ELSE g.categories END AS categories,
	g.tenant,
	(quote_ident(g.function_schema) || '.' || quote_ident(g.function_name)) COLLATE "default" AS tenant_from,
	(SELECT array_agg(c.name COLLATE "default" ORDER BY c.name) FROM event_store.consumers c
		WHERE c.id = ANY (g.subscriptions)) AS subscriptions
FROM (event_store.grantees h JOIN pg_catalog.pg_roles r ON r.oid = h.role_id)
FULL JOIN event_store.stored_grants g ON g.role = r.rolname
WHERE g.role IS DISTINCT FROM '';
COMMENT ON VIEW event_store.grants IS 'each role''s own level, limits and subscriptions';

INSERT INTO event_store.required_levels VALUES
	('admin', 'EXECUTE', '{grant_subscription, revoke_subscription}'),
	('admin', 'SELECT', '{grants}');
