SELECT name, 'projection' AS kind, mode, status, position, lag_events,
	extract(epoch FROM lag_time) AS lag_seconds, parked_keys
FROM event_store.projections
UNION ALL
SELECT name, 'subscription', NULL, status, position, lag_events, extract(epoch FROM lag_time), parked_keys
FROM event_store.subscriptions
ORDER BY name
