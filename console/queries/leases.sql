SELECT partition, events, last_position, attempt, expires_at, expired, role, application_name, pid
FROM event_store.leases WHERE subscription = :'name'::text ORDER BY partition
