CREATE FUNCTION event_store.catch_up(name text) RETURNS bigint
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_catch_up';
COMMENT ON FUNCTION event_store.catch_up IS
	'does the workers'' job in this transaction, and returns how many events it applied';

INSERT INTO event_store.required_levels VALUES ('admin', 'EXECUTE', '{catch_up}');
