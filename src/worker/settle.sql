CREATE FUNCTION event_store.settle(as_of timestamptz = now()) RETURNS bigint
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_settle';
COMMENT ON FUNCTION event_store.settle IS
	'for tests: runs every projection, and the timers due by a time, until nothing is left';

INSERT INTO event_store.required_levels VALUES ('admin', 'EXECUTE', '{settle}');
