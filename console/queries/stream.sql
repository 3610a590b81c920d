SELECT stream, category, tenant, version, first_version, created_at, archived_version, status
FROM event_store.streams WHERE stream = :'name'::text
