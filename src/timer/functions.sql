CREATE FUNCTION event_store.set_timer(
	stream text, name text, due_at timestamptz, type text, data jsonb = '{}', metadata jsonb = NULL,
	schema_version int = NULL, tags text[] = NULL, unless text[] = NULL, since_version bigint = 0)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'es_set_timer';
COMMENT ON FUNCTION event_store.set_timer IS
	'has an event appended at a time, in place of the stream''s timer of that name';

CREATE FUNCTION event_store.cancel_timer(stream text, name text) RETURNS bool
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_cancel_timer';
COMMENT ON FUNCTION event_store.cancel_timer IS 'removes a timer, and returns whether there was one';

INSERT INTO event_store.required_levels VALUES ('write', 'EXECUTE', '{set_timer, cancel_timer}');
