CREATE FUNCTION event_store.list_damaged_segments(
	OUT lane int, OUT first_position bigint, OUT last_position bigint, OUT problem text)
	RETURNS SETOF record LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'es_list_damaged_segments';

CREATE VIEW event_store.damaged_segments AS SELECT * FROM event_store.list_damaged_segments();
COMMENT ON VIEW event_store.damaged_segments IS 'the archive segments that are known to be unreadable';

CREATE FUNCTION event_store.repair_segment(lane int, last_position bigint, backup bytea[])
	RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'es_repair_segment';
COMMENT ON FUNCTION event_store.repair_segment IS
	'for superusers: rebuilds a damaged segment from segments of a backup, and returns how many events it has';

INSERT INTO event_store.required_levels VALUES
	('monitor', 'SELECT', '{damaged_segments}'),
	('monitor', 'EXECUTE', '{list_damaged_segments}');
