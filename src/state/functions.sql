CREATE FUNCTION event_store.state(
	projection text, key text, at_version bigint = NULL, as_of timestamptz = NULL)
	RETURNS jsonb LANGUAGE c STABLE COST 1000 AS 'MODULE_PATHNAME', 'es_state';
COMMENT ON FUNCTION event_store.state IS
	'a stream folded by a projection''s reducer, with no lag: now, or at a past version or time';

CREATE FUNCTION event_store.lock_state(projection text, key text) RETURNS jsonb
	LANGUAGE c COST 1000 AS 'MODULE_PATHNAME', 'es_lock_state';
COMMENT ON FUNCTION event_store.lock_state IS
	'takes a stream until the transaction ends, and returns its state with every event';

CREATE VIEW event_store.state_snapshots WITH (security_barrier) AS
SELECT c.name AS projection, s.stream, s.version, s.recorded_at,
	coalesce(octet_length(s.state), 0) AS bytes
FROM event_store.projection_snapshots s
JOIN event_store.consumers c ON c.id = s.consumer
WHERE event_store.is_unlimited() OR event_store.in_scope(s.stream);
COMMENT ON VIEW event_store.state_snapshots IS 'the snapshots that workers keep for state()';

INSERT INTO event_store.required_levels VALUES
	('read', 'EXECUTE', '{state}'),
	('write', 'EXECUTE', '{lock_state}'),
	('read', 'SELECT', '{state_snapshots}');
