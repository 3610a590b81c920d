CREATE FUNCTION event_store.create_index(
	name text, field text, categories text[] = NULL, types text[] = NULL)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'es_create_index';
COMMENT ON FUNCTION event_store.create_index IS
	'has the workers index a field of the data or metadata, which speeds up view events';

CREATE FUNCTION event_store.drop_index(name text, missing_ok bool = false) RETURNS void
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_drop_index';
COMMENT ON FUNCTION event_store.drop_index IS 'removes an index that create_index made';

CREATE FUNCTION event_store.rebuild_indexes() RETURNS void
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_rebuild_indexes';
COMMENT ON FUNCTION event_store.rebuild_indexes IS
	'empties every index, also those of types and times, and has the workers build them again';

INSERT INTO event_store.required_levels VALUES
	('admin', 'EXECUTE', '{create_index, drop_index, rebuild_indexes}');
