-- The definition is the rest of the view's row, so that it has whatever the store's version adds.
SELECT name, kind, status, position, lag_events, extract(epoch FROM lag_time) AS lag_seconds, parked_keys,
	left(error, 4000) AS error, sqlstate, error_position,
	whole - '{name, status, position, lag_events, lag_time, parked_keys, error, sqlstate, error_position,
		leases, holders}'::text[] AS definition,
	(SELECT to_json(r) FROM (
		SELECT done, total, rate, extract(epoch FROM time_left) AS seconds_left
		FROM event_store.rebuilds WHERE name = :'name'::text LIMIT 1) r) AS rebuild
FROM (
	SELECT name, 'projection' AS kind, status, position, lag_events, lag_time, parked_keys, error,
		sqlstate, error_position, to_jsonb(p) AS whole
	FROM event_store.projections p WHERE name = :'name'
	UNION ALL
	SELECT name, 'subscription', status, position, lag_events, lag_time, parked_keys, error,
		sqlstate, error_position, to_jsonb(s)
	FROM event_store.subscriptions s WHERE name = :'name'
) consumer
