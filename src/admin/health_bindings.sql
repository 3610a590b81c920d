-- Why a projection or an upcaster cannot run. Finding a name takes rights on its schema, which a
-- monitor lacks. All that this shows of functions and tables is in the system catalogs for anyone.
CREATE FUNCTION event_store.binding_findings(patience interval) RETURNS SETOF event_store.finding
	LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
	SET quote_all_identifiers = off
BEGIN ATOMIC
	SELECT DISTINCT 'critical', coalesce(c.name, b.type) COLLATE "default",
		concat(CASE WHEN c.name IS NULL THEN 'event type ' ELSE 'projection ' END, f.problem), f.advice,
		'broken_binding', f.command || CASE WHEN f.mends AND NOT c.paused AND d.mode = 'async'
			THEN format(' SELECT event_store.resume(%L);', c.name) ELSE '' END
	FROM event_store.bindings b
	LEFT JOIN event_store.consumers c ON c.id = b.consumer
	LEFT JOIN event_store.projection_definitions d ON d.consumer = b.consumer
	LEFT JOIN event_store.stored_event_types t
		ON t.type = b.type COLLATE "C" AND t.schema_version = b.schema_version
	CROSS JOIN LATERAL (SELECT CASE WHEN b.is_table THEN 'TABLE' ELSE 'FUNCTION' END) words (class)
	CROSS JOIN LATERAL (
		SELECT format('has code that runs as role %I, which does not exist', b.runs_as),
			'Create that role, or run this as the role that the code should run as:',
			format('SELECT event_store.take_over(%L);', b.runs_as), true
		WHERE b.runner IS NULL
		UNION ALL
		SELECT format('has lost its %s %s', b.kind, b.name),
			'Create it again and repeat create_projection. Only if the projection is not wanted:',
			format('SELECT event_store.drop_projection(%L);', c.name), false
		WHERE b.object IS NULL AND c.name IS NOT NULL
		UNION ALL
		SELECT format('has lost its upcaster %s, so older events cannot be read', b.name),
			'Register the version with another function, or create this one again:',
			coalesce(format('CREATE SCHEMA IF NOT EXISTS %I; ', t.upcast_schema) || t.upcast_source ||
					format('; ALTER FUNCTION %s OWNER TO %I;', b.name, b.runs_as),
				format('CREATE FUNCTION %s RETURNS jsonb ...', b.name)), false
		WHERE b.object IS NULL AND b.kind = 'upcaster' AND b.runner IS NOT NULL
		UNION ALL
		SELECT format('has a %s, %s, of role %I, which is not trusted to run code as %I',
				b.kind, b.name, b.owner, b.runs_as),
			'Somebody else has put it in the place of the original. Only if you trust all of its code:',
			format('ALTER %s %s OWNER TO %I;', class, b.name, b.runs_as), true
		WHERE b.object IS NOT NULL AND NOT b.is_trusted
		UNION ALL
		SELECT format('has code that runs as role %I, which may not use %s %s', b.runs_as, b.kind, b.name),
			'Give it the right:',
			format('GRANT %s ON %s %s TO %I;',
				CASE WHEN b.is_table THEN 'SELECT, INSERT, UPDATE, DELETE' ELSE 'EXECUTE' END,
				class, b.name, b.runs_as), true
		WHERE b.is_trusted AND CASE
			WHEN b.holds_rows THEN false = ANY (SELECT has_table_privilege(b.runner, b.object, needed)
				FROM unnest('{SELECT, INSERT, UPDATE, DELETE}'::text[]) needed)
			WHEN NOT b.is_table THEN NOT has_function_privilege(b.runner, b.object, 'EXECUTE') END
		UNION ALL
		SELECT format('has code that runs as role %I, which may not read events', b.runs_as),
			'Give it a level:',
			format('SELECT event_store.grant_access(%L, ''read'');', quote_ident(b.runs_as)), true
		WHERE c.name IS NOT NULL AND NOT has_table_privilege(b.runner, 'event_store.events'::regclass, 'SELECT')
	) f (problem, advice, command, mends)
	-- What only the outgoing generation of a rebuild names may well be gone.
	WHERE b.kind = 'upcaster' OR (c.name IS NOT NULL AND
		NOT EXISTS (SELECT FROM event_store.consumers n WHERE (n.name, n.replaces) = (c.name, c.id)));
END;
COMMENT ON FUNCTION event_store.binding_findings IS 'internal: finds broken_binding';

INSERT INTO event_store.required_levels VALUES ('monitor', 'EXECUTE', '{binding_findings}');
