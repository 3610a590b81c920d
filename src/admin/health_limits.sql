-- A monitor may not read the grants. This shows only the names of roles and functions.
CREATE FUNCTION event_store.limit_findings(patience interval) RETURNS SETOF event_store.finding
	LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
BEGIN ATOMIC
	SELECT 'critical', pg_get_userbyid(h.role_id)::text COLLATE "default",
		CASE WHEN g.is_limited THEN format('role has no tenant, as function %I.%I() is missing, unfit or another''s',
				g.function_schema, g.function_name)
			ELSE 'role is limited, and the store does not know to what' END COLLATE "default",
		'It can use no stream. Call limit_access for it again. If it needs none:', 'unusable_limit',
		format('SELECT event_store.revoke_access(%L);', h.role_id::regrole)
	FROM event_store.grantees h
	LEFT JOIN event_store.stored_grants g ON g.role = pg_get_userbyid(h.role_id)
	LEFT JOIN event_store.granted_objects o USING (role)
	WHERE (h.is_limited AND g.is_limited IS NOT TRUE) OR (g.function_name IS NOT NULL AND NOT EXISTS (
		SELECT FROM pg_proc
		WHERE oid = o.function AND prorettype = 'text'::regtype AND NOT proretset AND provolatile <> 'i'));
END;
COMMENT ON FUNCTION event_store.limit_findings IS 'internal: finds unusable_limit';

INSERT INTO event_store.required_levels VALUES ('monitor', 'EXECUTE', '{limit_findings}');
