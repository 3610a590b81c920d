-- What a store looks at before its first append. All of it finds its subjects in the catalog.

-- Covers each sequence of the store that is OWNED BY a column, which should lead an index.
CREATE FUNCTION event_store.mend_counters() RETURNS void
	LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	owned record;
BEGIN
	FOR owned IN
		SELECT d.objid::regclass AS counter, a.attrelid::regclass AS relation, a.attname
		FROM pg_depend d
		JOIN pg_class s ON s.oid = d.objid
		JOIN pg_attribute a ON (a.attrelid, a.attnum) = (d.refobjid, d.refobjsubid)
		WHERE d.classid = 'pg_class'::regclass AND d.refclassid = d.classid
			AND s.relkind = 'S' AND s.relnamespace = 'event_store'::regnamespace
	LOOP
		EXECUTE format('SELECT setval($1, max(%1$I)) FROM %2$s '
			'HAVING max(%1$I) > coalesce(pg_sequence_last_value($1), 0)', owned.attname, owned.relation)
		USING owned.counter;
	END LOOP;
END $$;

-- Calls each function of the store that is named check_copy_SUBJECT. Such a function returns a
-- sentence for each thing that is missing, writes nothing, and takes a time that does not grow with
-- the log. A sentence refuses all appends, so it must never be true of a sound store.
CREATE FUNCTION event_store.faults_of_copy() RETURNS SETOF text
	LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	check_function regproc;
BEGIN
	FOR check_function IN
		SELECT oid FROM pg_proc
		WHERE pronamespace = 'event_store'::regnamespace AND proname ^@ 'check_copy_' ORDER BY proname
	LOOP
		RETURN QUERY EXECUTE format('SELECT * FROM %s()', check_function);
	END LOOP;
END $$;

-- The tables that logical replication had not copied when its subscription was dropped.
CREATE TABLE event_store.uncopied_tables (name text COLLATE "C" PRIMARY KEY);
SELECT pg_catalog.pg_extension_config_dump('event_store.uncopied_tables', '');

-- A copy needs each table that a dump would carry.
CREATE FUNCTION event_store.note_uncopied_tables(subscription_id bigint) RETURNS void
	LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
	WITH needed AS (
		SELECT c.oid, c.relname
		FROM pg_extension, unnest(extconfig, extcondition) dumped (relation, condition)
		JOIN pg_class c ON c.oid = relation
		WHERE extname = 'event_store' AND condition = '' AND relkind = 'r'
	)
	INSERT INTO event_store.uncopied_tables
	SELECT relname FROM needed
	WHERE oid NOT IN (SELECT srrelid FROM pg_subscription_rel WHERE srsubstate = 'r')
		AND EXISTS (SELECT FROM pg_subscription_rel JOIN needed ON oid = srrelid WHERE srsubid = subscription_id)
	ON CONFLICT DO NOTHING
$$;

CREATE FUNCTION event_store.check_copy_replication() RETURNS SETOF text
	LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT format('Logical replication ended without having copied %s.', string_agg(name, ', ' ORDER BY name))
	FROM event_store.uncopied_tables HAVING count(*) > 0
$$;
