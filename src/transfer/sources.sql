-- For each store that can be imported, a query that gives its rows as source_row.
CREATE FUNCTION event_store.message_db_query(messages regclass) RETURNS text
	LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
RETURN format($sql$
	SELECT global_position AS position, stream_name::text AS stream, m.position + 1 AS version, type,
		event_store.wrap(data), CASE WHEN metadata IS NOT NULL THEN event_store.wrap(metadata) END,
		id::text, time AT TIME ZONE 'UTC', 1, true,
		type = 'Recorded' AND stream_name ~ '^[^-]*[:+]position([-+]|$)' AND (data->'position')::text ~ '^\d{1,18}$',
		NULL, false AS reuses_name, NULL::bigint
	FROM %s m
	$sql$, event_store.require(messages, 'messages'));

-- Which columns Marten has depends on its version and settings. All that have no other use become metadata.
-- Where archived streams have a partition of their own, an id can be in use both there and outside.
CREATE FUNCTION event_store.marten_query(events regclass, streams regclass) RETURNS text
	LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
RETURN format($sql$
	SELECT e.seq_id AS position,
		CASE WHEN pg_typeof(e.stream_id) = 'uuid'::regtype
			THEN coalesce(translate(nullif(s.types[CASE WHEN archived THEN cardinality(s.types) ELSE 1 END], ''),
				'-', '_'), 'stream') || '-' ELSE '' END
			|| e.stream_id || coalesce('@' || nullif(e.tenant_id, '*DEFAULT*'), '') AS stream,
		e.version, e.type,
		CASE WHEN binary_data IS NULL THEN event_store.wrap(e.data)
			ELSE jsonb_build_object('$base64', translate(encode(binary_data, 'base64'), E'\n', '')) END,
		(SELECT jsonb_object_agg(key, value) FROM jsonb_each(rest - 'bdata')
			WHERE value NOT IN ('null', 'false') AND (key, value) <> ('tenant_id', '"*DEFAULT*"')),
		e.id::text, e.timestamp, 1, left_out IS NULL, false,
		coalesce('left out: ' || left_out,
			CASE WHEN binary_data IS NOT NULL THEN 'binary: its data is under "$base64"' END),
		coalesce(cardinality(s.types) > 1, false) AND NOT archived AS reuses_name, NULL::bigint
	FROM %s e
	LEFT JOIN (SELECT id, coalesce(tenant_id, '*DEFAULT*') AS tenant,
			array_agg(type ORDER BY to_jsonb(s.*)->'is_archived') AS types
		FROM %s s GROUP BY 1, 2) s ON s.id = e.stream_id AND s.tenant = coalesce(e.tenant_id, '*DEFAULT*'),
	LATERAL (SELECT to_jsonb(e.*) - '{seq_id, id, stream_id, version, data, type, timestamp}'::text[] AS rest
		OFFSET 0) others,
	LATERAL (SELECT (rest->>'bdata')::bytea AS binary_data, rest @> '{"is_archived": true}' AS archived, CASE
		WHEN e.type = 'tombstone' AND coalesce(rest->>'mt_dotnet_type', '') ~ '^$|^(Marten|JasperFx)\.'
			THEN 'a tombstone'
		WHEN rest->'is_skipped' = 'true' THEN 'marked as skipped' END AS left_out) kind
	$sql$, event_store.require(events, 'events'), event_store.require(streams, 'streams'));

-- Finds the rows of a tenant that were imported before it became a source of its own, and records
-- them under its name too. Consecutive rows that moved equally far make one run.
CREATE FUNCTION event_store.adopt_imported_rows(source text, name text, query text) RETURNS void
	LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	EXECUTE format($sql$
		INSERT INTO event_store.imported_runs
		SELECT $2, min(position), max(position), min(placed)
		FROM (SELECT r.position, e.position AS placed, row_number() OVER (ORDER BY r.position) AS number
			FROM (%s) r, event_store.written_event(event_store.imported_position($1, r.position)) e
			WHERE e.stream = r.stream OR e.id::text = r.id) found
		GROUP BY position - number, placed - position
		$sql$, query) USING source, name;
END $$;

-- Marten can give each tenant a sequence of its own. Only a position that two of them have shows it,
-- perhaps after some runs. From then on, each tenant is a source with a name such as "marten@blue".
CREATE FUNCTION event_store.marten_sources(events regclass, streams regclass, source text)
	RETURNS TABLE (name text, query text) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	all_rows constant text := event_store.marten_query(events, streams);
	tenants text[];
	tenant text;
	is_split bool := EXISTS (SELECT FROM event_store.imported_runs r
		WHERE starts_with(r.source, event_store.require(marten_sources.source, 'source') || '@'));
BEGIN
	EXECUTE format('SELECT ARRAY(SELECT tenant_id FROM %s GROUP BY 1 ORDER BY 1)', events) INTO tenants;
	IF NOT is_split AND cardinality(tenants) > 1 THEN
		EXECUTE format('SELECT count(seq_id) > count(DISTINCT seq_id) FROM %s', events) INTO is_split;
	END IF;
	IF NOT is_split THEN
		RETURN QUERY VALUES (source, all_rows);
		RETURN;
	END IF;

	FOREACH tenant IN ARRAY tenants LOOP
		name := source || '@' || coalesce(tenant, '');
		query := all_rows || 'WHERE e.tenant_id ' || coalesce('= ' || quote_literal(tenant), 'IS NULL');
		IF EXISTS (SELECT FROM event_store.imported_runs r WHERE r.source = marten_sources.source)
			AND NOT EXISTS (SELECT FROM event_store.imported_runs r WHERE r.source = name)
		THEN
			PERFORM event_store.adopt_imported_rows(source, name, query);
		END IF;
		RETURN NEXT;
	END LOOP;
END $$;

-- A schema version is an integer or text, which some releases of Emmett write with quotes around it.
CREATE FUNCTION event_store.emmett_query(messages regclass) RETURNS text
	LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
RETURN format($sql$
	SELECT global_position AS position, stream_id || coalesce('@' || tenant, '') AS stream,
		stream_position AS version, message_type, event_store.wrap(message_data),
		event_store.wrap(message_metadata) || jsonb_strip_nulls(jsonb_build_object(
			'partition', tenant, 'is_archived', nullif(is_archived, false),
			'$source_schema_version', CASE WHEN schema_version IS NULL THEN message_schema_version END)),
		message_id, created, schema_version, message_kind = 'E', false,
		CASE WHEN message_kind <> 'E' THEN format('left out: its kind is %%s, not an event', message_kind)
			WHEN schema_version IS NULL THEN format('schema version "%%s" becomes 1', message_schema_version) END,
		has_archived IS TRUE AND NOT is_archived AS reuses_name, transaction_id::text::bigint
	FROM %1$s m
	LEFT JOIN (SELECT DISTINCT stream_id, partition, true AS has_archived FROM %1$s WHERE is_archived) a
		USING (stream_id, partition),
	LATERAL (SELECT nullif(partition, 'emt:default') AS tenant,
		substring(message_schema_version::text FROM '^''?([1-9]\d{0,8})''?$')::int AS schema_version) d
	$sql$, event_store.require(messages, 'messages'));

CREATE PROCEDURE event_store.import_message_db(
	messages regclass, source text = 'message_db', renumber bool = false, through bigint = NULL,
	batch_size int = 50000, INOUT imported bigint = NULL, INOUT moved bigint = NULL, INOUT notes bigint = NULL)
	LANGUAGE plpgsql AS $$
BEGIN
	CALL event_store.import_rows(source, event_store.message_db_query(messages), renumber, through,
		batch_size, imported, moved, notes);
END $$;
COMMENT ON PROCEDURE event_store.import_message_db IS 'appends what is new in Message DB''s messages table';

CREATE PROCEDURE event_store.import_marten(
	events regclass, streams regclass, source text = 'marten', renumber bool = true, through bigint = NULL,
	batch_size int = 50000, INOUT imported bigint = NULL, INOUT moved bigint = NULL, INOUT notes bigint = NULL)
	LANGUAGE plpgsql AS $$
DECLARE
	part record;
	part_imported bigint;
	part_moved bigint;
	part_notes bigint;
BEGIN
	imported := 0;
	moved := 0;
	notes := 0;
	FOR part IN SELECT * FROM event_store.marten_sources(events, streams, source) LOOP
		CALL event_store.import_rows(part.name, part.query, renumber, through, batch_size,
			part_imported, part_moved, part_notes);
		imported := imported + part_imported;
		moved := moved + part_moved;
		notes := notes + part_notes;
	END LOOP;
END $$;
COMMENT ON PROCEDURE event_store.import_marten IS 'appends what is new in Marten''s mt_events table';

CREATE PROCEDURE event_store.import_emmett(
	messages regclass, source text = 'emmett', renumber bool = true, through bigint = NULL,
	batch_size int = 50000, INOUT imported bigint = NULL, INOUT moved bigint = NULL, INOUT notes bigint = NULL)
	LANGUAGE plpgsql AS $$
BEGIN
	CALL event_store.import_rows(source, event_store.emmett_query(messages), renumber, through,
		batch_size, imported, moved, notes);
END $$;
COMMENT ON PROCEDURE event_store.import_emmett IS 'appends what is new in Emmett''s emt_messages table';

INSERT INTO event_store.required_levels VALUES
	('admin', 'EXECUTE', '{import_message_db, import_marten, import_emmett, message_db_query, marten_query,
		emmett_query, marten_sources, adopt_imported_rows}');
