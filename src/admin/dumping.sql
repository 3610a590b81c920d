-- An admin may read what a dump reads, so a database's owner needs no superuser to make a backup.
INSERT INTO event_store.required_levels
SELECT 'admin', 'SELECT', array_agg(relname::text ORDER BY relname)
FROM pg_catalog.pg_extension JOIN pg_catalog.pg_class c ON c.oid = ANY (extconfig)
WHERE extname = 'event_store';
