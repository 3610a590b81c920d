CREATE FUNCTION event_store.read_tagged(
	query jsonb, after bigint = 0, max_count bigint = NULL, backward bool = false, raw bool = false)
	RETURNS SETOF event_store.event LANGUAGE c ROWS 100 AS 'MODULE_PATHNAME', 'es_read_tagged';
COMMENT ON FUNCTION event_store.read_tagged IS
	'the events that match a query by type and tag; no match ever appears below one that it returned';

INSERT INTO event_store.required_levels VALUES ('read', 'EXECUTE', '{read_tagged}');
