CREATE VIEW event_store.pending_erasures AS
SELECT DISTINCT ON (c.name, e.key) c.name AS projection, e.key, e.row_removed, e.retry_at
FROM event_store.erased_keys e
JOIN event_store.consumers c ON c.id = e.consumer
ORDER BY c.name, e.key, c.replaces;
COMMENT ON VIEW event_store.pending_erasures IS
	'keys that have yet to be rebuilt after forget or delete_stream';

INSERT INTO event_store.required_levels VALUES ('read', 'SELECT', '{pending_erasures}');
