-- The digest at the last event of each block of positions, and at the last event sealed.
CREATE TABLE event_store.stored_seals (
	position bigint CONSTRAINT stored_seals_by_position PRIMARY KEY,
	digest bytea NOT NULL
);
SELECT pg_catalog.pg_extension_config_dump('event_store.stored_seals', '');

-- What is left of removed events, so that digests taken before still hold. A row has up to 48 of one
-- stream's, with consecutive versions.
CREATE TABLE event_store.removed_events (
	stream_key bigint,
	first_version bigint,
	last_position bigint NOT NULL,
	is_by_policy bool NOT NULL,
	stream text NOT NULL,
	positions bytea NOT NULL,
	content_digests bytea NOT NULL,
	CONSTRAINT removed_events_by_stream PRIMARY KEY (stream_key, first_version)
);
CREATE INDEX removed_events_by_position ON event_store.removed_events (last_position);
ALTER TABLE event_store.removed_events
	ALTER content_digests SET STORAGE PLAIN, ALTER content_digests SET STATISTICS 0;
SELECT pg_catalog.pg_extension_config_dump('event_store.removed_events', '');

-- The events of a category in (after, through] are in no seal.
CREATE TABLE event_store.unsealed_ranges (
	after bigint,
	through bigint NOT NULL,
	category text COLLATE "C",
	PRIMARY KEY (category, after)
);
SELECT pg_catalog.pg_extension_config_dump('event_store.unsealed_ranges', '');

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON event_store.removed_events
	EXECUTE FUNCTION event_store.refuse_change();
ALTER TABLE event_store.removed_events ENABLE ALWAYS TRIGGER append_only;

-- What version 0.1.0 left of the events that it deleted, one in a row.
CREATE TABLE event_store.deleted_events (
	position bigint CONSTRAINT deleted_events_by_position PRIMARY KEY,
	stream_key bigint NOT NULL,
	version bigint NOT NULL,
	stream text NOT NULL,
	content_digest bytea NOT NULL
);
SELECT pg_catalog.pg_extension_config_dump('event_store.deleted_events', '');

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON event_store.stored_seals
	EXECUTE FUNCTION event_store.refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON event_store.deleted_events
	EXECUTE FUNCTION event_store.refuse_change();
ALTER TABLE event_store.stored_seals ENABLE ALWAYS TRIGGER append_only;
ALTER TABLE event_store.deleted_events ENABLE ALWAYS TRIGGER append_only;

CREATE FUNCTION event_store.seal(OUT "position" bigint, OUT digest bytea)
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_seal';
COMMENT ON FUNCTION event_store.seal IS 'a SHA-256 digest that commits to the whole settled log';

CREATE FUNCTION event_store.verify(through bigint = NULL, digest bytea = NULL, after bigint = 0)
	RETURNS TABLE ("position" bigint, stream text, problem text)
	LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'es_verify';
COMMENT ON FUNCTION event_store.verify IS
	'checks the log against its seals, and a digest kept elsewhere; one row for each problem';

-- The part of verify that needs no event to be read.
CREATE VIEW event_store.bookkeeping_problems AS
WITH summary AS (
	SELECT coalesce(max(event_count), 0) AS event_count,
		coalesce(max(last_position), 0) AS last_position
	FROM event_store.archive_summary
), segments AS (
	SELECT first_position, last_position, lane, event_count,
		lag(last_position) OVER (PARTITION BY lane ORDER BY last_position) AS previous_end
	FROM event_store.archived_segments
), counts AS (
	SELECT (SELECT event_count FROM summary) AS in_summary,
		(SELECT coalesce(sum(event_count), 0) FROM segments) AS in_segments,
		(SELECT coalesce(sum(last_version - first_version + 1), 0) FROM event_store.archived_runs)
			AS in_runs
)
SELECT NULL::bigint AS position, NULL::text AS stream,
	format('the archive counts %s events, but its segments hold %s and its streams list %s',
		in_summary, in_segments, in_runs) AS problem
FROM counts WHERE in_summary <> in_segments OR in_summary <> in_runs
UNION ALL
SELECT first_position, NULL, format('an archive segment of lane %s overlaps the one before it', lane)
FROM segments WHERE first_position <= previous_end
UNION ALL
SELECT g.first_position, NULL, format('an archive segment of lane %s is out of readers'' reach', g.lane)
FROM segments g, summary s
WHERE g.last_position > s.last_position OR NOT EXISTS (
	SELECT FROM event_store.archived_categories c WHERE c.lane = g.lane
		AND c.first_position <= g.last_position AND c.last_position >= g.last_position)
UNION ALL
SELECT max(k.position), NULL, format('the checkpoint of "%s" lies beyond the log', c.name)
FROM event_store.checkpoints k JOIN event_store.consumers c ON c.id = k.consumer
WHERE k.position > greatest(c.start_after, (SELECT last_position FROM summary),
	(SELECT max(position) FROM event_store.stored_events),
	(SELECT max(position) FROM event_store.deleted_events))
GROUP BY c.name
UNION ALL
SELECT min(after) + 1, NULL, format('category "%s" has events that are not sealed', category)
FROM event_store.unsealed_ranges GROUP BY category;

CREATE FUNCTION event_store.list_verifications(
	OUT pid int, OUT events_checked bigint, OUT "position" bigint, OUT last_position bigint,
	OUT problems bigint)
	RETURNS SETOF record LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'es_list_verifications';

CREATE VIEW event_store.verify_progress AS SELECT * FROM event_store.list_verifications();
COMMENT ON VIEW event_store.verify_progress IS 'how far each running verify has come';

INSERT INTO event_store.required_levels VALUES
	('monitor', 'SELECT', '{verify_progress}'),
	('monitor', 'EXECUTE', '{list_verifications}'),
	('admin', 'EXECUTE', '{seal, verify}');
