-- Importing the rows of another store, which sources.sql presents as a query of this type. That query
-- runs with the caller's rights. A run reads one snapshot of the source, and commits batch by batch.
CREATE TYPE event_store.source_row AS (
	position bigint, stream text, version bigint, type text, data jsonb, metadata jsonb, id text,
	recorded_at timestamptz, schema_version int,
	is_event bool,
	is_checkpoint bool,                 -- its data has a consumer's "position"
	note text,
	reuses_name bool,                   -- the source has an earlier, archived stream of that name
	transaction bigint                  -- if the source's consumers read in the order of these
);

CREATE FUNCTION event_store.imported_position(source text, source_position bigint) RETURNS bigint
	LANGUAGE sql STABLE STRICT
	RETURN (SELECT r.first_position + (source_position - r.first_source_position)
		FROM (SELECT * FROM event_store.imported_runs
			WHERE source = imported_position.source AND first_source_position <= source_position
			ORDER BY first_source_position DESC LIMIT 1) r
		WHERE source_position <= r.last_source_position);
COMMENT ON FUNCTION event_store.imported_position IS 'the position that a source''s row got, if any';

-- Where consumers read by transaction, a row below the checkpoint is still to come if a later
-- transaction wrote it. If the checkpoint's own row is unknown, that may be true of any.
CREATE FUNCTION event_store.imported_cursor(source text, source_position bigint) RETURNS bigint
	LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
	WITH batches AS NOT MATERIALIZED (
		SELECT * FROM event_store.imported_transactions WHERE source = imported_cursor.source),
	checkpoint AS (
		SELECT coalesce(min(transactions[array_position(source_positions, source_position)]), 0) AS transaction
		FROM batches)
	SELECT least(
		(SELECT coalesce(
				min(first_position + greatest(0, source_position + 1 - first_source_position) - 1)
					FILTER (WHERE last_source_position > source_position),
				max(first_position + (last_source_position - first_source_position)), 0)
			FROM event_store.imported_runs WHERE source = imported_cursor.source),
		(SELECT min(event_store.imported_position(imported_cursor.source, r.position)) - 1
			FROM checkpoint c JOIN batches b ON c.transaction < ANY (b.transactions),
				unnest(b.source_positions, b.transactions) r (position, transaction)
			WHERE r.transaction > c.transaction AND r.position < source_position));
END;
COMMENT ON FUNCTION event_store.imported_cursor IS
	'the highest position that comes before all that a source has after one of its own';

-- A condition for the rows that are not imported yet, in terms that a foreign server can use an index
-- for. A row that commits late lands in a gap between runs, so every gap is asked for each time.
CREATE FUNCTION event_store.pending_condition(source text) RETURNS text LANGUAGE sql STABLE
BEGIN ATOMIC
	WITH gaps AS (
		SELECT lower(gap) AS first, upper(gap) - 1 AS last,
			coalesce(upper(gap) - lower(gap) <= 1000, false) AS is_narrow
		FROM unnest('{(,)}'::int8multirange - (
			SELECT coalesce(range_agg(int8range(first_source_position, last_source_position, '[]')), '{}')
			FROM event_store.imported_runs WHERE source = pending_condition.source)) gap)
	SELECT concat_ws(' OR ', 'position IS NULL',
		(SELECT format('position = ANY (%L::bigint[])', coalesce(array_agg(p), '{}'))
			FROM gaps, generate_series(first, CASE WHEN is_narrow THEN last END) p),
		(SELECT string_agg(concat_ws(' AND ', 'true', 'position >= ' || first, 'position <= ' || last), ' OR ')
			FROM gaps WHERE NOT is_narrow));
END;

-- Under one source's name, another's rows would pass for imported. A row may have been mended or
-- compacted since, so only one that differs in both stream and id gives it away.
CREATE FUNCTION event_store.check_import_source(source text, query text) RETURNS void
	LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	sample constant bigint[] := ARRAY(SELECT first_source_position FROM event_store.imported_runs r
		WHERE r.source = check_import_source.source AND first_position IS NOT NULL ORDER BY 1 LIMIT 10);
	sampled event_store.source_row[];
	there event_store.source_row;
	here event_store.event;
	placed bigint;
BEGIN
	EXECUTE format('SELECT ARRAY(SELECT r::event_store.source_row FROM (%s) r WHERE position = ANY ($1))', query)
		INTO sampled USING sample;
	FOREACH there IN ARRAY sampled LOOP
		placed := event_store.imported_position(source, there.position);
		here := event_store.read_all(placed - 1, through => placed, raw => true);
		IF there.stream <> here.stream AND event_store.uuid_or_null(there.id) IS DISTINCT FROM here.id THEN
			RAISE 'another store has been imported as "%"', source
				USING ERRCODE = 'object_not_in_prerequisite_state',
					DETAIL = format('Its position %s was in stream "%s", but this one''s is in "%s".',
						there.position, here.stream, there.stream),
					HINT = 'Give each store a name of its own, with source => ''...''.';
		END IF;
	END LOOP;
END $$;

-- Marten can give a later version a lower position. Such a row waits for those before it, even if
-- they lie beyond "through".
CREATE FUNCTION event_store.open_import(source text, query text, through bigint) RETURNS void
	LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF EXISTS (SELECT FROM pg_cursors WHERE name = 'event_store_import') THEN
		EXECUTE 'CLOSE event_store_import'; -- left by a run that failed
	END IF;
	PERFORM event_store.check_import_source(event_store.require(source, 'source'), query);
	EXECUTE format($sql$
		DECLARE event_store_import NO SCROLL CURSOR WITH HOLD FOR
		SELECT source_row FROM (
			SELECT r::event_store.source_row AS source_row, version, max(position) OVER (
				PARTITION BY stream COLLATE "C" ORDER BY reuses_name, version ROWS UNBOUNDED PRECEDING) AS turn
			FROM (%s) r WHERE %s) pending
		WHERE %s ORDER BY turn, version
		$sql$, query, event_store.pending_condition(source),
		coalesce('turn <= ' || through, 'true'));
END $$;

CREATE FUNCTION event_store.note_import(source text, r event_store.source_row, note text) RETURNS void
	LANGUAGE sql
BEGIN ATOMIC
	INSERT INTO event_store.import_notes VALUES (source, (r).position, (r).stream, note);
END;

-- For a row whose version is not its stream's next. Versions here have no holes.
CREATE FUNCTION event_store.renumbered(source text, r event_store.source_row, renumber bool)
	RETURNS event_store.source_row LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	last event_store.event := event_store.read_stream(r.stream, max_count => 1, backward => true, raw => true);
	source_version bigint := coalesce((last.metadata->'$source_version')::bigint, last.version, 0);
BEGIN
	IF r.reuses_name AND r.version = 1 AND renumber THEN
		PERFORM event_store.note_import(source, r, format(
			'renumbered: it starts a new stream under an archived one''s name, and becomes version %s',
			last.version + 1));
	ELSIF r.version <= source_version THEN
		RAISE 'stream "%" already has another event at version %', r.stream, r.version
			USING ERRCODE = 'VE001',
			HINT = 'Write to a stream in one store only, and run one import of a source at a time.';
	ELSIF r.version > source_version + 1 AND NOT renumber THEN
		RAISE 'stream "%" goes from version % to %', r.stream, source_version, r.version
			USING ERRCODE = 'VE001', HINT = 'To close such holes, import with renumber => true.';
	ELSIF r.version > source_version + 1 THEN
		PERFORM event_store.note_import(source, r, format('renumbered: version %s follows %s, and becomes %s',
			r.version, source_version, coalesce(last.version, 0) + 1));
	END IF;
	r.metadata := coalesce(r.metadata, '{}') || jsonb_build_object('$source_version', r.version);
	r.version := coalesce(last.version, 0) + 1;
	RETURN r;
END $$;

-- For a row whose id is no UUID, or is taken.
CREATE FUNCTION event_store.with_new_id(source text, r event_store.source_row, id uuid)
	RETURNS event_store.source_row LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM event_store.note_import(source, r, format('new id: "%s" is %s', r.id,
		CASE WHEN event_store.uuid_or_null(r.id) IS NULL THEN 'not a UUID' ELSE 'already used' END));
	r.metadata := coalesce(r.metadata, '{}') || jsonb_build_object('$source_id', r.id);
	r.id := id;
	RETURN r;
END $$;

CREATE FUNCTION event_store.import_batch(source text, renumber bool, batch_size int,
	OUT imported bigint, OUT moved bigint, OUT reached bigint, OUT is_done bool)
	LANGUAGE c STRICT SET search_path = pg_catalog, pg_temp AS 'MODULE_PATHNAME', 'es_import_batch';

-- A procedure that commits cannot pin its search_path, so the work is in functions that do.
CREATE PROCEDURE event_store.import_rows(source text, query text, renumber bool, through bigint,
	batch_size int, INOUT imported bigint, INOUT moved bigint, INOUT notes bigint)
	LANGUAGE plpgsql AS $$
DECLARE
	batch record;
BEGIN
	IF event_store.require(batch_size, 'batch_size') < 1 THEN
		RAISE 'batch_size must be at least 1, but is %', batch_size
			USING ERRCODE = 'invalid_parameter_value', HINT = 'Leave it out to get the default.';
	END IF;
	PERFORM event_store.require(renumber, 'renumber'), event_store.open_import(source, query, through);
	imported := 0;
	moved := 0;
	LOOP
		batch := event_store.import_batch(source, renumber, batch_size);
		imported := imported + batch.imported;
		moved := moved + batch.moved;
		EXIT WHEN batch.is_done;
		COMMIT;
		RAISE NOTICE 'imported % events of "%", up to its position %', imported, source, batch.reached;
	END LOOP;

	notes := (SELECT pg_catalog.count(*) FROM event_store.import_notes n WHERE n.source = import_rows.source);
	IF notes > 0 THEN
		RAISE WARNING 'rows of "%" have been left out or changed', source
			USING HINT = 'View event_store.import_notes names them.';
	END IF;
END $$;

INSERT INTO event_store.required_levels VALUES
	('admin', 'EXECUTE', '{imported_position, imported_cursor, pending_condition, open_import, note_import,
		renumbered, with_new_id, import_batch, check_import_source, import_rows}');
