-- Both results are null if the events cannot be read.
CREATE FUNCTION event_store.backlog(consumer int, OUT events bigint, OUT oldest timestamptz)
	LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'es_backlog';

-- What the views of both kinds of consumer have in common.
CREATE VIEW event_store.consumer_status AS
SELECT c.id, c.name,
	CASE
		WHEN trouble.failed THEN 'failed'
		WHEN c.paused THEN 'paused'
		WHEN trouble.sqlstate IS NOT NULL THEN 'retrying'
		WHEN c.rebuild_through IS NOT NULL THEN 'rebuilding'
		ELSE 'running'
	END AS status,
	(SELECT min(k.position) FROM event_store.checkpoints k WHERE k.consumer = c.id) AS position,
	b.events + resting.events AS lag_events,
	CASE WHEN b.events IS NOT NULL
		THEN greatest(clock_timestamp() - least(b.oldest, resting.since), '0') END AS lag_time,
	(SELECT count(*) FROM event_store.parked_keys p
		WHERE p.consumer = c.id AND NOT p.released AND p.retry_at IS NULL) AS parked_keys,
	-- An error's text may quote an event.
	CASE WHEN has_table_privilege('event_store.events'::regclass, 'SELECT') THEN trouble.error END
		AS error,
	trouble.sqlstate, trouble.error_position, c.partitions
FROM event_store.consumers c
CROSS JOIN event_store.backlog(c.id) b
CROSS JOIN LATERAL (
	SELECT coalesce(sum(1 + p.held_events), 0)::bigint AS events, min(p.failed_at) AS since
	FROM event_store.parked_keys p WHERE p.consumer = c.id AND p.retry_at IS NOT NULL
) resting
LEFT JOIN LATERAL (
	SELECT k.failed, k.sqlstate, k.error, k.error_position, k.partition, 0 AS resting_at
	FROM event_store.checkpoints k WHERE k.consumer = c.id AND k.sqlstate IS NOT NULL
	UNION ALL
	SELECT false, p.sqlstate, p.error, p.position, NULL, p.position
	FROM event_store.parked_keys p WHERE p.consumer = c.id AND p.retry_at IS NOT NULL
	ORDER BY failed DESC, partition, resting_at LIMIT 1
) trouble ON true;

-- Events are shown as written, since it may be an upcaster that they failed in. One in a damaged
-- segment is left out, so that the list of parked keys can still be read.
CREATE FUNCTION event_store.failed_event(at_position bigint) RETURNS SETOF event_store.event
	LANGUAGE plpgsql STABLE STRICT ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN QUERY SELECT * FROM event_store.written_event(at_position);
EXCEPTION WHEN internal_error OR system_error THEN
	RETURN;
END $$;

CREATE VIEW event_store.dead_letters AS
SELECT c.name AS consumer, p.key, nullif(p.position, 0) AS position, e.stream, e.type, e.data,
	p.attempts, p.sqlstate, p.error, p.failed_at, p.held_events
FROM event_store.parked_keys p
JOIN event_store.consumers c ON c.id = p.consumer
LEFT JOIN event_store.failed_event(p.position) e ON true
WHERE NOT p.released AND p.retry_at IS NULL;
COMMENT ON VIEW event_store.dead_letters IS 'parked keys, each with the event that failed';

CREATE VIEW event_store.skipped_events AS
SELECT c.name AS consumer, CASE WHEN NOT s.every_key THEN s.key END AS key, s.position,
	s.skipped_by, s.skipped_at
FROM event_store.skips s
JOIN event_store.consumers c ON c.id = s.consumer;
COMMENT ON VIEW event_store.skipped_events IS 'events that a consumer was told to give up on';

INSERT INTO event_store.required_levels VALUES
	('monitor', 'EXECUTE', '{backlog}'),
	('read', 'EXECUTE', '{failed_event}'),
	('read', 'SELECT', '{dead_letters, skipped_events}');
