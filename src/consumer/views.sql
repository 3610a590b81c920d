-- Both results are null if the events cannot be read.
CREATE FUNCTION event_store.backlog(consumer int, OUT events bigint, OUT oldest timestamptz)
	LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'es_backlog';

-- The keys that wait for retry or skip. One that has failed in both generations is listed once.
CREATE VIEW event_store.failed_keys AS
SELECT c.name, p.key, p.position, p.attempts, p.sqlstate, p.error, p.failed_at, p.held_events
FROM event_store.consumers c
JOIN event_store.parked_keys p ON p.consumer = c.id
LEFT JOIN event_store.consumers successor ON successor.name = c.name AND successor.replaces = c.id
WHERE NOT p.released AND p.retry_at IS NULL AND (successor.id IS NULL OR NOT EXISTS (
	SELECT FROM event_store.parked_keys s
	WHERE s.consumer = successor.id AND s.key = p.key AND s.unkeyed_position = p.unkeyed_position
		AND NOT s.released));

CREATE VIEW event_store.consumer_states AS
SELECT c.id,
	CASE
		WHEN trouble.failed THEN 'failed'
		WHEN c.paused THEN 'paused'
		WHEN trouble.sqlstate IS NOT NULL THEN 'retrying'
		WHEN c.rebuild_through IS NOT NULL THEN 'rebuilding'
		ELSE 'running'
	END AS status,
	-- An error's text may quote an event.
	CASE WHEN event_store.reads_all() THEN trouble.error END AS error,
	trouble.sqlstate, trouble.error_position
FROM event_store.consumers c
LEFT JOIN LATERAL (
	SELECT k.failed, k.sqlstate, k.error, k.error_position, k.partition, 0 AS resting_at
	FROM event_store.checkpoints k WHERE k.consumer = c.id AND k.sqlstate IS NOT NULL
	UNION ALL
	SELECT false, p.sqlstate, p.error, p.position, NULL, p.position
	FROM event_store.parked_keys p WHERE p.consumer = c.id AND p.retry_at IS NOT NULL
	ORDER BY failed DESC, partition, resting_at LIMIT 1
) trouble ON true;

-- What the views of both kinds of consumer have in common. It has a row for each generation.
CREATE VIEW event_store.consumer_status AS
SELECT c.id, c.name, state.status,
	(SELECT min(k.position) FROM event_store.checkpoints k WHERE k.consumer = c.id) AS position,
	b.events + resting.events AS lag_events,
	CASE WHEN b.events IS NOT NULL
		THEN greatest(clock_timestamp() - least(b.oldest, resting.since), '0') END AS lag_time,
	(SELECT count(*) FROM event_store.failed_keys p WHERE p.name = c.name) AS parked_keys,
	state.error, state.sqlstate, state.error_position, c.partitions, c.replaces
FROM event_store.consumers c
JOIN event_store.consumer_states state ON state.id = c.id
CROSS JOIN event_store.backlog(c.id) b
CROSS JOIN LATERAL (
	SELECT coalesce(sum(1 + p.held_events), 0)::bigint AS events, min(p.failed_at) AS since
	FROM event_store.parked_keys p WHERE p.consumer = c.id AND p.retry_at IS NOT NULL
) resting;

-- Events are shown as written, since it may be an upcaster that they failed in. One in a damaged
-- segment is left out, so that the list of parked keys can still be read.
CREATE FUNCTION event_store.failed_event(at_position bigint) RETURNS SETOF event_store.event
	LANGUAGE plpgsql STABLE STRICT ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN QUERY SELECT * FROM event_store.written_event(at_position);
EXCEPTION WHEN internal_error OR system_error THEN
	RETURN;
END $$;

-- A limited role sees the keys that are its streams, and other keys by their events, as wait.c does.
-- A followed stream's event may be out of its sight, and then so is the error that quotes it.
CREATE VIEW event_store.dead_letters WITH (security_barrier) AS
SELECT p.name AS consumer, p.key, nullif(p.position, 0) AS position, e.stream, e.type, e.data,
	p.attempts, p.sqlstate,
	CASE WHEN e.position IS NOT NULL OR event_store.is_unlimited() THEN p.error END AS error,
	p.failed_at, p.held_events
FROM event_store.failed_keys p
-- DISTINCT tells the planner that it may leave this out of a query that shows nothing of the event.
LEFT JOIN LATERAL (SELECT DISTINCT ON (position) * FROM event_store.failed_event(p.position)) e
	ON e.position = p.position
WHERE event_store.is_unlimited() OR coalesce(
	(SELECT event_store.in_scope(name) FROM event_store.stored_streams WHERE name = p.key),
	EXISTS (SELECT FROM event_store.failed_event(p.position)));
COMMENT ON VIEW event_store.dead_letters IS 'parked keys, each with the event that failed';

CREATE VIEW event_store.skipped_events WITH (security_barrier) AS
SELECT DISTINCT ON (c.name, s.position, s.key)
	c.name AS consumer, CASE WHEN NOT s.every_key THEN s.key END AS key, s.position,
	s.skipped_by, s.skipped_at
FROM event_store.skips s
JOIN event_store.consumers c ON c.id = s.consumer
WHERE event_store.is_unlimited() OR coalesce(
	(SELECT event_store.in_scope(name) FROM event_store.stored_streams WHERE name = s.key),
	EXISTS (SELECT FROM event_store.failed_event(s.position)))
ORDER BY c.name, s.position, s.key, c.replaces;
COMMENT ON VIEW event_store.skipped_events IS 'events that a consumer was told to give up on';

INSERT INTO event_store.required_levels VALUES
	('monitor', 'EXECUTE', '{backlog}'),
	('read', 'EXECUTE', '{failed_event}'),
	('read', 'SELECT', '{dead_letters, skipped_events}');
