CREATE FUNCTION event_store.export_events(categories text[] = NULL, types text[] = NULL, raw bool = true)
	RETURNS SETOF event_store.event LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'es_export_events';
COMMENT ON FUNCTION event_store.export_events IS 'every committed event in order, whatever appends are open';

INSERT INTO event_store.required_levels VALUES ('read', 'EXECUTE', '{export_events}');
