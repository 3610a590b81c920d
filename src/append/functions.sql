CREATE FUNCTION event_store.append(
	stream text, type text, data jsonb = '{}', expected_version bigint = NULL, metadata jsonb = NULL,
	id uuid = NULL, schema_version int = NULL, tags text[] = NULL, must_exist bool = false)
	RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'es_append';
COMMENT ON FUNCTION event_store.append IS 'appends one event, and returns its version';

CREATE FUNCTION event_store.append_batch(
	stream text, events jsonb, expected_version bigint = NULL, must_exist bool = false)
	RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'es_append_batch';
COMMENT ON FUNCTION event_store.append_batch IS
	'appends events to one stream, and returns the version of the last';

CREATE FUNCTION event_store.append_streams(appends jsonb)
	RETURNS TABLE (stream text, version bigint, "position" bigint)
	LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'es_append_streams';
COMMENT ON FUNCTION event_store.append_streams IS 'appends to several streams, all or nothing';

CREATE FUNCTION event_store.append_if(events jsonb, query jsonb, after bigint = 0) RETURNS bigint
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_append_if';
COMMENT ON FUNCTION event_store.append_if IS
	'appends events unless one beyond a position matches a query, and returns the last position';

CREATE FUNCTION event_store.lock_stream(stream text) RETURNS bigint
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_lock_stream';
COMMENT ON FUNCTION event_store.lock_stream IS
	'takes a stream until the transaction ends, and returns its version';

INSERT INTO event_store.required_levels VALUES
	('write', 'EXECUTE', '{append, append_batch, append_streams, append_if, lock_stream}');
