SELECT category, older_than::text, archived_events, last_archived_at, extract(epoch FROM lag_time) AS lag_seconds
FROM event_store.archive_policies ORDER BY category
