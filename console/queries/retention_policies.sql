SELECT category, max_age::text, max_count::text, sealed, removed_events,
	extract(epoch FROM lag_time) AS lag_seconds, held_by
FROM event_store.retention_policies ORDER BY category
