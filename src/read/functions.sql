CREATE FUNCTION event_store.stream_version(stream text) RETURNS bigint
	LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'es_stream_version';
COMMENT ON FUNCTION event_store.stream_version IS 'the version of a stream''s last event, or 0';

CREATE FUNCTION event_store.read_stream(
	stream text, from_version bigint = NULL, to_version bigint = NULL, max_count bigint = NULL,
	backward bool = false, types text[] = NULL, as_of timestamptz = NULL, raw bool = false)
	RETURNS SETOF event_store.event
	LANGUAGE c STABLE ROWS 100 AS 'MODULE_PATHNAME', 'es_read_stream';
COMMENT ON FUNCTION event_store.read_stream IS 'the events of one stream, in order';

CREATE FUNCTION event_store.written_event("position" bigint) RETURNS SETOF event_store.event
	LANGUAGE c STABLE STRICT ROWS 1 AS 'MODULE_PATHNAME', 'es_written_event';

-- The feed's functions are volatile because they take a snapshot of their own.
CREATE FUNCTION event_store.read_all(
	after bigint = 0, max_count bigint = NULL, categories text[] = NULL, types text[] = NULL,
	through bigint = NULL, backward bool = false, wait interval = '0', raw bool = false)
	RETURNS SETOF event_store.event LANGUAGE c AS 'MODULE_PATHNAME', 'es_read_all';
COMMENT ON FUNCTION event_store.read_all IS
	'the feed: no event ever appears at or below a position that it has returned';

CREATE FUNCTION event_store.head() RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'es_head';
COMMENT ON FUNCTION event_store.head IS 'the last position that an unfiltered read_all would return now';

CREATE FUNCTION event_store.position_at(at_time timestamptz) RETURNS bigint
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_position_at';
COMMENT ON FUNCTION event_store.position_at IS
	'the cursor just before the first event recorded later than a time';

CREATE FUNCTION event_store.make_event(
	stream text, type text, data jsonb = '{}', version bigint = 1, metadata jsonb = NULL,
	id uuid = gen_random_uuid(), schema_version int = 1, tags text[] = NULL, "position" bigint = 1,
	recorded_at timestamptz = now())
	RETURNS event_store.event LANGUAGE sql IMMUTABLE PARALLEL SAFE
	RETURN ROW("position", stream, version, type, data, metadata, id, recorded_at, schema_version,
		tags)::event_store.event;
COMMENT ON FUNCTION event_store.make_event IS 'builds an event without storing it, for unit tests';

INSERT INTO event_store.required_levels VALUES
	('read', 'EXECUTE', '{stream_version, read_stream, read_all, head, position_at, make_event}'),
	('read', 'EXECUTE', '{written_event}');
