SELECT stream, category, tenant, version, 1 AS first_version, created_at, archived_version, status
FROM event_store.streams WHERE stream = :'name'::text
