CREATE FUNCTION event_store.printed_size(value jsonb) RETURNS bigint
	LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'es_printed_size';
COMMENT ON FUNCTION event_store.printed_size IS
	'the bytes that count towards max_event_size: those of the jsonb, with long numbers written out';

INSERT INTO event_store.required_levels VALUES ('read', 'EXECUTE', '{printed_size}');
