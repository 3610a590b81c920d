-- The tables of docs/reference.md, as the catalog has them.
CREATE TEMP VIEW granted AS
SELECT name, r.privilege, r.level FROM event_store.required_levels r, unnest(r.names) name;

CREATE TEMP VIEW public_objects AS
SELECT 'function' AS kind, g.name, g.level, obj_description(p.oid, 'pg_proc') AS comment,
	format(CASE p.prokind WHEN 'p' THEN 'CALL %s(%s)' ELSE '%s(%s) → %s' END, g.name,
		regexp_replace(replace(pg_get_function_arguments(p.oid), ' DEFAULT ', ' = '),
			'::[a-z ]+(\[\])?|\mIN ', '', 'g'),
		pg_get_function_result(p.oid)) AS form
FROM granted g
JOIN pg_proc p ON p.proname = g.name AND p.pronamespace = 'event_store'::regnamespace
WHERE g.privilege = 'EXECUTE'
UNION ALL
SELECT 'view', g.name, g.level, obj_description(c.oid, 'pg_class'),
	format('%s(%s)', g.name, (SELECT string_agg(attname, ', ' ORDER BY attnum) FROM pg_attribute
		WHERE attrelid = c.oid AND attnum > 0))
FROM granted g
JOIN pg_class c ON c.relname = g.name AND c.relnamespace = 'event_store'::regnamespace
WHERE c.relkind = 'v' AND g.privilege <> 'EXECUTE' AND (g.privilege = 'SELECT'
	OR g.name NOT IN (SELECT name FROM granted WHERE privilege = 'SELECT'));

CREATE TEMP VIEW reference_rows AS
SELECT kind, name, format('| `%s` | %s | %s |',
	replace(replace(replace(replace(form, 'timestamp with time zone', 'timestamptz'),
		'event_store.', ''), '"', ''), '''00:00:00''', '''0'''),
	level, upper(left(comment, 1)) || substr(comment, 2)) AS line
FROM public_objects WHERE comment NOT LIKE 'internal:%';
