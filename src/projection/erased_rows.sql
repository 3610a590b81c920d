CREATE VIEW event_store.pending_erasures WITH (security_barrier) AS
SELECT DISTINCT ON (c.name, e.key) c.name AS projection, e.key, e.row_removed, e.retry_at
FROM event_store.erased_keys e
JOIN event_store.consumers c ON c.id = e.consumer
WHERE event_store.is_unlimited()
	OR (event_store.in_scope(e.key) AND EXISTS (SELECT FROM event_store.stored_streams WHERE name = e.key))
ORDER BY c.name, e.key, c.replaces;
COMMENT ON VIEW event_store.pending_erasures IS
	'keys that have yet to be rebuilt after forget or delete_stream';

INSERT INTO event_store.required_levels VALUES ('read', 'SELECT', '{pending_erasures}');
