-- What a copy is checked for before its first append: see faults_of_copy. A restore loads each table
-- whole or not at all, so a few rows from either end of an index show whether two tables agree.

CREATE FUNCTION event_store.check_copy_log() RETURNS SETOF text
	LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH event AS (
		(SELECT stream, stream_key, tags FROM event_store.stored_events ORDER BY position LIMIT 100)
		UNION ALL
		(SELECT stream, stream_key, tags FROM event_store.stored_events ORDER BY position DESC LIMIT 100)
	), stream AS (
		(SELECT * FROM event_store.stored_streams ORDER BY name LIMIT 100)
		UNION ALL (SELECT * FROM event_store.stored_streams ORDER BY name DESC LIMIT 100)
	)
	(SELECT format('Stream "%s" has events, but is not in stored_streams.', stream) FROM event
	WHERE stream_key IS DISTINCT FROM (SELECT key FROM event_store.stored_streams WHERE name = stream COLLATE "C")
	LIMIT 1)
	UNION ALL
	(SELECT format('Stream "%s" has no events in stored_events or archived_runs.', name) FROM stream
	WHERE status = 'o'
		AND (SELECT max(version) FROM event_store.stored_events WHERE stream_key = key) IS NULL
		AND (SELECT max(first_version) FROM event_store.archived_runs WHERE stream_key = key) IS NULL
	LIMIT 1)
	UNION ALL
	SELECT 'Events have tags, but stored_tags is empty.'
	WHERE EXISTS (SELECT FROM event WHERE cardinality(tags) > 0) AND NOT EXISTS (TABLE event_store.stored_tags)
$$;

CREATE FUNCTION event_store.check_copy_archive() RETURNS SETOF text
	LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH part (name, has_rows) AS (VALUES
		('archive_summary', EXISTS (SELECT FROM event_store.archive_summary WHERE event_count > 0)),
		('archived_categories', EXISTS (TABLE event_store.archived_categories)),
		-- A cut leaves an empty run, even in a stream that has never been archived.
		('archived_runs', EXISTS (SELECT FROM event_store.archived_runs WHERE first_version <= last_version)),
		('archived_segments', EXISTS (TABLE event_store.archived_segments)))
	SELECT format('Events have been archived, but %s is empty.', name) FROM part
	-- A category stays listed after its last event has been deleted.
	WHERE NOT has_rows AND EXISTS (SELECT FROM part WHERE has_rows AND name <> 'archived_categories')
$$;

-- index/list.h numbers the lists. Removing events can empty the blocks of a worker's list, but every
-- event that is left has an entry for its type.
CREATE FUNCTION event_store.check_copy_lists() RETURNS SETOF text
	LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT 'Events have been indexed, but list_chunks is empty.'
	FROM event_store.position_lists l
	WHERE list = 3 AND NOT EXISTS (TABLE event_store.list_chunks)
		AND (l.position >= (SELECT min(position) FROM event_store.stored_events)
			OR l.position >= (SELECT min(last_position) FROM event_store.archived_segments))
	UNION ALL
	SELECT 'Archived events have tags or ids, but archived_chunks is empty.'
	WHERE EXISTS (SELECT FROM event_store.position_lists WHERE list IN (1, 2) AND bytes > 0)
		AND NOT EXISTS (TABLE event_store.archived_chunks)
	UNION ALL
	SELECT 'Events have been indexed, but position_lists is empty.'
	WHERE (EXISTS (TABLE event_store.list_chunks) OR EXISTS (TABLE event_store.archived_chunks))
		AND NOT EXISTS (TABLE event_store.position_lists)
$$;

-- Removing an event raises archive_summary.last_position, as archiving it does. In 0.1.0 it did not.
CREATE FUNCTION event_store.check_copy_seals() RETURNS SETOF text
	LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT format('The log is sealed through position %s, but ends before it.', max(position))
	FROM event_store.stored_seals
	HAVING max(position) > greatest(0,
		(SELECT max(position) FROM event_store.stored_events),
		(SELECT last_position FROM event_store.archive_summary),
		(SELECT max(position) FROM event_store.deleted_events))
$$;

CREATE FUNCTION event_store.check_copy_consumers() RETURNS SETOF text
	LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH definition AS (
		SELECT consumer, mode = 'async' AS has_checkpoints FROM event_store.projection_definitions
		UNION ALL SELECT consumer, true FROM event_store.subscription_definitions)
	SELECT CASE WHEN c.id IS NULL THEN format('Consumer %s has a definition, but is not in consumers.', d.consumer)
		WHEN d.consumer IS NULL THEN format('Consumer "%s" has no definition.', c.name)
		ELSE format('Consumer "%s" has no checkpoints.', c.name) END
	FROM event_store.consumers c FULL JOIN definition d ON d.consumer = c.id
	WHERE c.id IS NULL OR d.consumer IS NULL
		OR (has_checkpoints AND NOT EXISTS (SELECT FROM event_store.checkpoints WHERE consumer = c.id))
	LIMIT 1
$$;
