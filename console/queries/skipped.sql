SELECT key, position, skipped_by, skipped_at FROM event_store.skipped_events
WHERE consumer = :'name'::text ORDER BY position DESC LIMIT 20
