CREATE FUNCTION event_store.register_event_type(
	type text, schema_version int = 1, validate jsonpath = NULL, upcast text = NULL)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'es_register_event_type';
COMMENT ON FUNCTION event_store.register_event_type IS
	'sets what data of a version must satisfy, and how the version before is turned into it';

INSERT INTO event_store.required_levels VALUES ('admin', 'EXECUTE', '{register_event_type}');
