-- One row for each function or table that a definition names, with what the name stands for now.
-- Reading it locks none of them. lifecycle/binding.c compares it before and after a command.
CREATE VIEW event_store.bindings AS
SELECT concat_ws(' ', n.kind, n.number, n.consumer, n.schema_version, n.type) AS id, n.*, o.object,
	r.oid AS runner, w.rolname AS owner,
	n.trusted_owners IS NULL OR w.rolname = ANY (n.trusted_owners) OR
		pg_has_role(w.oid, r.oid, 'USAGE') AS is_trusted,
	(p.prolang, p.prosrc, p.probin, p.prosqlbody, p.proconfig, p.proisstrict, p.prosecdef)::text
		AS code,
	ARRAY(
		SELECT concat_ws(' ', a.attnum, a.atttypid, a.atttypmod,
			regexp_replace(d.adbin::text, ':location -?[0-9]+', '', 'g'))
		FROM pg_catalog.pg_attribute a
		LEFT JOIN pg_catalog.pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
		WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum) AS columns,
	ARRAY(
		WITH RECURSIVE tree (oid) AS (
			SELECT inhrelid FROM pg_catalog.pg_inherits WHERE inhparent = c.oid
			UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN tree ON inhparent = tree.oid)
		SELECT oid FROM tree ORDER BY 1) AS partitions
FROM (
	SELECT d.consumer, NULL::text AS type, NULL::int AS schema_version, named.kind, named.number,
		named.name, named.kind = 'table' AS is_table,
		named.kind = 'table' AND d.mode <> 'live' AS holds_rows,
		d.owner::name AS runs_as, d.trusted_owners
	FROM event_store.projection_definitions d,
		LATERAL (
			VALUES ('reducer', d.reducer, 0), ('handler', d.handler, 0), ('key function', d.key, 0),
				('reset function', d.reset, 0), ('table', d.read_model, 0)
			UNION ALL SELECT 'child function', * FROM unnest(d.children) WITH ORDINALITY
			UNION ALL SELECT 'table', * FROM unnest(d.child_tables) WITH ORDINALITY
		) named (kind, name, number)
	WHERE named.name IS NOT NULL
	UNION ALL
	SELECT NULL, type COLLATE "default", schema_version, 'upcaster', 0,
		format('%I.%I(pg_catalog.jsonb)', upcast_schema, upcast_name) COLLATE "default",
		false, false, upcast_owner, trusted_owners
	FROM event_store.stored_event_types WHERE upcast_name IS NOT NULL
	UNION ALL
	SELECT NULL, NULL, NULL, 'former table', 0, name, true, false, NULL, '{}'
	FROM event_store.former_read_models
) n
CROSS JOIN LATERAL (
	SELECT CASE WHEN n.is_table THEN to_regclass(n.name)::oid
		ELSE event_store.find_function(n.name) END OFFSET 0
) o (object)
LEFT JOIN pg_catalog.pg_proc p ON p.oid = o.object AND NOT n.is_table
LEFT JOIN pg_catalog.pg_class c ON c.oid = o.object AND n.is_table
LEFT JOIN pg_catalog.pg_roles r ON r.rolname = n.runs_as
LEFT JOIN pg_catalog.pg_roles w ON w.oid = coalesce(p.proowner, c.relowner);
