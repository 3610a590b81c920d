-- Release 0.1.0 stored only the first half of a fingerprint, so one is compared as far as it goes.
-- An empty one stands for a changed upcaster. A handler with no reset has no replay to differ from.
CREATE VIEW event_store.projection_staleness AS
SELECT d.consumer,
	d.mode <> 'live' AND (d.handler IS NULL OR d.reset IS NOT NULL) AND
		(substr(event_store.fingerprint(ARRAY[d.reducer, d.handler, d.key] || d.children), 1,
			length(d.fingerprint)) = nullif(d.fingerprint, '')) IS NOT TRUE AS code_changed,
	EXISTS (SELECT FROM event_store.outside_writes w WHERE w.consumer = d.consumer) AS table_changed
FROM event_store.projection_definitions d;

-- During a rebuild, the position and the lag are those of the generation that serves. The status and
-- the definition are the newest one's.
CREATE VIEW event_store.projections AS
SELECT s.name, CASE WHEN n.status = 'running' AND code.stale THEN 'stale' ELSE n.status END AS status,
	s.position, s.lag_events, s.lag_time, s.parked_keys, n.error, n.sqlstate, n.error_position,
	code.stale, d.mode, d.revision, c.partitions, d.on_error, d.snapshot_every, d.owner,
	d.read_model, d.reducer, d.handler, d.key, d.reset, d.categories, c.types, d.follows, d.children,
	serving.revision AS serving_revision,
	d.settings[array_position(d.settings, 'TimeZone') + 1] AS time_zone,
	d.settings[array_position(d.settings, 'DateStyle') + 1] AS date_style,
	d.settings[array_position(d.settings, 'IntervalStyle') + 1] AS interval_style
FROM event_store.consumer_status s
JOIN event_store.projection_definitions serving ON serving.consumer = s.id
CROSS JOIN LATERAL (
	SELECT g.id, g.partitions, g.types FROM event_store.consumers g
	WHERE g.name = s.name ORDER BY g.replaces DESC LIMIT 1
) c
JOIN event_store.projection_definitions d ON d.consumer = c.id
JOIN event_store.consumer_states n ON n.id = c.id
CROSS JOIN LATERAL (
	SELECT code_changed OR table_changed FROM event_store.projection_staleness WHERE consumer = c.id
	OFFSET 0
) code (stale)
WHERE s.replaces = 0;
COMMENT ON VIEW event_store.projections IS 'every projection: its status, lag and definition';

CREATE VIEW event_store.rebuilds AS
SELECT c.name, c.rebuild_started_at AS started_at, p.done, p.done + s.lag_events AS total,
	round(p.done / p.seconds) AS rate,
	make_interval(secs => s.lag_events * p.seconds / nullif(p.done, 0)) AS time_left
FROM event_store.consumers c
JOIN event_store.consumer_status s ON s.id = c.id
CROSS JOIN LATERAL (
	SELECT coalesce(min(k.event_count), 0) AS done,
		greatest(extract(epoch FROM clock_timestamp() - c.rebuild_started_at), 0.001) AS seconds
	FROM event_store.checkpoints k WHERE k.consumer = c.id
) p
WHERE c.rebuild_through IS NOT NULL;
COMMENT ON VIEW event_store.rebuilds IS 'the progress of running rebuilds, in events and events a second';

-- The pointer is not stored. A key has had a followed stream's events up to its own checkpoint.
CREATE FUNCTION event_store.followed_version(consumer int, key text, stream text) RETURNS bigint
	LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'es_followed_version';

CREATE VIEW event_store.followed_streams WITH (security_barrier) AS
SELECT c.name AS projection, f.key, f.stream,
	event_store.followed_version(f.consumer, f.key, f.stream) AS version
FROM event_store.follows f
JOIN event_store.consumers c ON c.id = f.consumer AND c.replaces = 0
WHERE event_store.is_unlimited() OR (event_store.in_scope(f.key) AND event_store.in_scope(f.stream));
COMMENT ON VIEW event_store.followed_streams IS
	'the streams that each key follows, and the last version that it has had';

INSERT INTO event_store.required_levels VALUES
	('monitor', 'SELECT', '{projections, rebuilds}'),
	('read', 'SELECT', '{followed_streams}'),
	('read', 'EXECUTE', '{followed_version}');
