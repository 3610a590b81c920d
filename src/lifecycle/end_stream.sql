CREATE FUNCTION event_store.close_stream(stream text, expected_version bigint = NULL) RETURNS void
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_close_stream';
COMMENT ON FUNCTION event_store.close_stream IS 'makes a stream refuse appends, for good';

CREATE FUNCTION event_store.delete_stream(stream text) RETURNS bigint
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_delete_stream';
COMMENT ON FUNCTION event_store.delete_stream IS
	'removes a stream''s events and snapshots, and returns how many events; its name stays taken';

INSERT INTO event_store.required_levels VALUES
	('write', 'EXECUTE', '{close_stream}'),
	('admin', 'EXECUTE', '{delete_stream}');
