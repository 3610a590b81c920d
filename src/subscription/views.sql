CREATE VIEW event_store.leases AS
SELECT c.name AS subscription, l.partition, l.event_count AS events, l.last_position,
	1 + coalesce(cardinality(l.failures), 0) AS attempt, l.leased_at, l.busy_until AS expires_at,
	l.busy_until <= clock_timestamp() AS expired, l.role, l.application_name, l.pid
FROM event_store.partition_leases l
JOIN event_store.consumers c ON c.id = l.consumer
WHERE l.receipt IS NOT NULL;
COMMENT ON VIEW event_store.leases IS 'the batches that are not acknowledged yet, and who received them';

CREATE VIEW event_store.subscriptions AS
SELECT s.name, s.status, s.position, s.lag_events, s.lag_time, s.parked_keys, s.error, s.sqlstate,
	s.error_position, l.leases, l.holders, s.partitions, d.max_attempts, d.notify_channel,
	c.categories, c.types, d.revision
FROM event_store.consumer_status s
JOIN event_store.consumers c ON c.id = s.id
JOIN event_store.subscription_definitions d ON d.consumer = s.id
CROSS JOIN LATERAL (
	SELECT count(*) AS leases,
		coalesce(array_agg(DISTINCT coalesce(l.application_name, l.role)), '{}') AS holders
	FROM event_store.leases l WHERE l.subscription = s.name AND NOT l.expired
) l;
COMMENT ON VIEW event_store.subscriptions IS 'every subscription: its status, lag, leases and definition';

INSERT INTO event_store.required_levels VALUES ('monitor', 'SELECT', '{subscriptions, leases}');
