-- What limit_access and grant_subscription were given. A row with an empty name stays for good, and
-- says that the store has had some. See README.md.
CREATE TABLE event_store.stored_grants (
	role name CONSTRAINT stored_grants_by_role PRIMARY KEY,
	is_limited bool NOT NULL DEFAULT false,
	categories text[],
	tenant text,
	function_schema name,               -- these three are the tenant_from
	function_name name,
	function_owner name,
	subscriptions int[] NOT NULL DEFAULT '{}',
	CONSTRAINT stored_grants_function
		CHECK (num_nulls(function_schema, function_name, function_owner) IN (0, 3))
);
SELECT pg_catalog.pg_extension_config_dump('event_store.stored_grants', '');

-- For each row, since logical replication fires no other trigger.
CREATE TRIGGER announce AFTER INSERT OR UPDATE OR DELETE ON event_store.stored_grants
	FOR EACH ROW EXECUTE FUNCTION event_store.announce_change();
ALTER TABLE event_store.stored_grants ENABLE ALWAYS TRIGGER announce;

-- Whoever changes those rows locks this, which nothing else does: see README.md.
CREATE TYPE event_store.grants_change AS ();

-- Nothing calls these. The right to do so marks a role, wherever its other privileges go.
CREATE FUNCTION event_store.sign_of_limits() RETURNS bool LANGUAGE sql RETURN true;
CREATE FUNCTION event_store.sign_of_subscriptions() RETURNS bool LANGUAGE sql RETURN true;

-- The roles that have a level or a sign of their own, and not by inheritance.
CREATE VIEW event_store.grantees AS
SELECT grantee AS role_id,
	CASE
		WHEN bool_or(proname = 'grant_access') THEN 'admin'
		WHEN bool_or(proname = 'append') THEN 'write'
		WHEN bool_or(proname = 'read_stream') THEN 'read'
	END AS level,
	bool_or(proname = 'sign_of_limits') AND NOT bool_or(proname = 'grant_access') AS is_limited
FROM pg_catalog.pg_proc, pg_catalog.aclexplode(proacl)
WHERE pronamespace = (SELECT oid FROM pg_catalog.pg_namespace WHERE nspname = 'event_store')
	AND proname IN ('grant_access', 'append', 'read_stream', 'sign_of_limits', 'sign_of_subscriptions')
	AND grantee NOT IN (0, proowner)
GROUP BY grantee;

-- What each row's names stand for. A function under another owner than the recorded one does not count.
CREATE VIEW event_store.granted_objects AS
SELECT g.role, r.oid AS role_id, g.function_name, p.oid AS function
FROM event_store.stored_grants g
LEFT JOIN pg_catalog.pg_roles r ON r.rolname = g.role
LEFT JOIN pg_catalog.pg_namespace n ON n.nspname = g.function_schema
LEFT JOIN pg_catalog.pg_proc p ON p.proname = g.function_name AND p.pronamespace = n.oid AND p.pronargs = 0
	AND (pg_catalog.pg_get_userbyid(p.proowner) = g.function_owner OR p.proowner IN (
		SELECT oid FROM pg_catalog.pg_roles WHERE rolsuper
		UNION SELECT role_id FROM event_store.grantees WHERE level = 'admin'));

CREATE FUNCTION event_store.record_granted_roles() RETURNS void
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_record_granted_roles';

CREATE FUNCTION event_store.is_limited(role regrole) RETURNS bool
	LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
	RETURN EXISTS (SELECT FROM event_store.grantees WHERE role_id = role AND is_limited)
		OR EXISTS (SELECT FROM event_store.stored_grants g
			WHERE g.role = pg_get_userbyid(is_limited.role) AND g.is_limited);

-- A role's grants add up, so an unlimited one that it inherits would undo the limit unnoticed.
CREATE FUNCTION event_store.require_limit_to_hold(role regrole) RETURNS void
	LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	own_level constant text := level FROM event_store.grantees WHERE role_id = role;
	wider record;
BEGIN
	IF has_function_privilege(role, 'event_store.grant_access(regrole, text)', 'EXECUTE') THEN
		RAISE 'role % is an admin, and cannot be limited', role USING ERRCODE = 'object_not_in_prerequisite_state',
			HINT = 'Give it the level read or write first.';
	END IF;
	IF EXISTS (SELECT FROM pg_class WHERE relnamespace = 'event_store'::regnamespace AND relkind = 'r'
		AND has_any_column_privilege(role, oid, 'SELECT'))
	THEN
		RAISE 'role % may read the store''s tables, which no limit covers', role
			USING ERRCODE = 'object_not_in_prerequisite_state',
			HINT = 'Revoke those privileges, or its membership in pg_read_all_data.';
	END IF;
	SELECT role_id::regrole AS role, level INTO wider FROM event_store.grantees
	WHERE role_id <> role AND level IS NOT NULL AND CASE WHEN pg_has_role(role, role_id, 'USAGE')
		THEN NOT event_store.is_limited(role_id) END
	ORDER BY level DESC LIMIT 1;
	IF wider.level = 'read' AND own_level = 'write' THEN
		RAISE WARNING 'role % still reads every event, as a member of %', role, wider.role;
	ELSIF FOUND THEN
		RAISE 'role % inherits the level % from %, which has no limit', role, wider.level, wider.role
			USING ERRCODE = 'object_not_in_prerequisite_state',
			HINT = 'Limit that role, or revoke the membership and give this one a level of its own.';
	END IF;
END $$;

-- The checked arguments of limit_access. A null keeps what the role has.
CREATE FUNCTION event_store.set_limits(role regrole, categories text[], tenant text, function oid)
	RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	role_name constant name := event_store.begin_grant(role);
	command text;
BEGIN
	PERFORM event_store.require_limit_to_hold(role);
	INSERT INTO event_store.stored_grants VALUES (role_name), ('') ON CONFLICT DO NOTHING;
	UPDATE event_store.stored_grants g SET is_limited = true WHERE g.role = '' AND NOT is_limited;
	UPDATE event_store.stored_grants g SET is_limited = true, categories = coalesce(
		(SELECT array_agg(DISTINCT c COLLATE "C") FROM unnest(set_limits.categories) c), g.categories)
	WHERE g.role = role_name;
	UPDATE event_store.stored_grants g
	SET tenant = set_limits.tenant, (function_schema, function_name, function_owner) = (
		SELECT nspname, proname, pg_get_userbyid(proowner)
		FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace WHERE p.oid = function)
	WHERE g.role = role_name AND (set_limits.tenant IS NOT NULL OR function IS NOT NULL);
	PERFORM event_store.record_granted_roles();

	EXECUTE format('GRANT EXECUTE ON FUNCTION event_store.sign_of_limits TO %s', role);
	FOR command IN
		SELECT format('REVOKE ALL ON %s %s FROM %s', o.kind, o.identity, role)
		FROM event_store.required_levels r JOIN event_store.securables o ON o.name = ANY (r.names)
		WHERE r.level = 'monitor' AND (r.privilege = 'EXECUTE') = (o.kind = 'ROUTINE')
			AND role IN (SELECT grantee FROM aclexplode(o.acl))
	LOOP
		EXECUTE command;
	END LOOP;
END $$;

CREATE FUNCTION event_store.limit_access(
	role regrole, categories text[] = NULL, tenant text = NULL, tenant_from text = NULL)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'es_limit_access';
COMMENT ON FUNCTION event_store.limit_access IS 'limits a role''s level to some categories, to a tenant, or to both';

CREATE FUNCTION event_store.current_tenant() RETURNS text
	LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'es_current_tenant';
COMMENT ON FUNCTION event_store.current_tenant IS 'the one tenant that the current role is limited to, or NULL';

-- For the views that name streams: see barrier.c.
CREATE FUNCTION event_store.is_unlimited() RETURNS bool
	LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'es_is_unlimited';
CREATE FUNCTION event_store.in_scope(stream text) RETURNS bool
	LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'es_in_scope';
CREATE FUNCTION event_store.if_in_scope(stream text) RETURNS text
	LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'es_if_in_scope';

-- For monitoring views, whose error texts may quote any event.
CREATE FUNCTION event_store.reads_all() RETURNS bool
	LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'es_reads_all';

INSERT INTO event_store.required_levels VALUES
	('monitor', 'EXECUTE', '{reads_all}'),
	('read', 'EXECUTE', '{current_tenant, is_unlimited, in_scope, if_in_scope}'),
	('admin', 'EXECUTE', '{limit_access}');
