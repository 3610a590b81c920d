CREATE FUNCTION event_store.take_over(missing_role text) RETURNS void
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_take_over';
COMMENT ON FUNCTION event_store.take_over IS
	'makes the caller the owner of the projections and upcasters of a role that does not exist';

INSERT INTO event_store.required_levels VALUES ('admin', 'EXECUTE', '{take_over}');
