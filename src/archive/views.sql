CREATE VIEW event_store.archive_policies AS
SELECT p.category COLLATE "default", p.older_than, p.archived_events, p.position, p.last_archived_at,
	next.recorded_at AS next_recorded_at,
	greatest(clock_timestamp() - p.older_than - next.recorded_at, '0') AS lag_time
FROM event_store.stored_archive_policies p
LEFT JOIN LATERAL (
	SELECT e.recorded_at FROM event_store.stored_events e
	WHERE event_store.category_key(e.stream) = event_store.category_key(p.category)
		AND e.position > p.position
	ORDER BY e.position LIMIT 1) next ON true;
COMMENT ON VIEW event_store.archive_policies IS 'the archive policies, and how far each has come';

-- List 2 has the archived ids.
-- A crash resets the statistics system's count of rows, and the planner's then stands in for it.
CREATE VIEW event_store.storage AS
SELECT
	CASE WHEN pg_stat_get_tuples_inserted(c.oid) >= c.reltuples
		THEN pg_stat_get_live_tuples(c.oid)
		ELSE greatest(pg_stat_get_live_tuples(c.oid), c.reltuples::bigint) END AS live_events,
	sizes.live_bytes,
	coalesce((SELECT event_count FROM event_store.archive_summary), 0) AS archived_events,
	sizes.archived_bytes,
	pg_total_relation_size('event_store.archived_ids')
		+ coalesce((SELECT bytes FROM event_store.position_lists WHERE list = 2), 0) AS archived_id_bytes
FROM pg_catalog.pg_class c, LATERAL (
	SELECT sum(pg_total_relation_size(t.oid)) FILTER (WHERE NOT starts_with(t.relname, 'archived_'))::bigint,
		sum(pg_total_relation_size(t.oid)) FILTER (WHERE starts_with(t.relname, 'archived_'))::bigint
	FROM pg_catalog.pg_class t WHERE t.relnamespace = c.relnamespace AND t.relkind = 'r'
) sizes (live_bytes, archived_bytes)
WHERE c.oid = 'event_store.stored_events'::regclass;
COMMENT ON VIEW event_store.storage IS
	'live and archived events, and the bytes of all of the store''s tables; live_events is an estimate';

INSERT INTO event_store.required_levels VALUES
	('monitor', 'SELECT', '{archive_policies, storage}'),
	('monitor', 'EXECUTE', '{category_key}');
