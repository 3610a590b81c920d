CREATE FUNCTION event_store.reset_store() RETURNS void
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_reset_store';
COMMENT ON FUNCTION event_store.reset_store IS
	'for tests: removes all events, timers and reducers'' rows, and keeps definitions and grants';

INSERT INTO event_store.required_levels VALUES ('admin', 'EXECUTE', '{reset_store}');
