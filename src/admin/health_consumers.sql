CREATE FUNCTION event_store.consumer_findings(patience interval) RETURNS SETOF event_store.finding
	LANGUAGE sql
BEGIN ATOMIC
	WITH consumer AS MATERIALIZED (
		SELECT 'projection' AS kind, name, status, lag_events, lag_time, parked_keys, error, sqlstate,
			error_position, stale, NULL AS holders
		FROM event_store.projections
		UNION ALL
		SELECT 'subscription', name, status, lag_events, lag_time, parked_keys, error, sqlstate,
			error_position, false, nullif(array_to_string(holders, ', '), '')
		FROM event_store.subscriptions
	)
	SELECT f.severity, c.name, c.kind || ' ' || f.problem, f.advice, f.finding, format(f.command, c.name)
	FROM consumer c
	CROSS JOIN LATERAL (
		SELECT concat('SQLSTATE ', sqlstate, ' at position ' || error_position, ': ' || error),
			coalesce(lag_events || CASE lag_events WHEN 1 THEN ' event and ' ELSE ' events and ' END ||
				date_trunc('second', lag_time) || ' behind', 'with an unknown lag')
	) words (cause, lag)
	CROSS JOIN LATERAL (
		SELECT 'critical', 'has stopped with ' || cause,
			concat('Remove the cause', ', or give up on the event with event_store.skip(' ||
				quote_literal(name) || ', ' || error_position || ')', '. Then:'),
			'failed', 'SELECT event_store.resume(%L);'
		WHERE status = 'failed'
		UNION ALL
		SELECT 'warning', 'is being retried after ' || cause,
			'It goes on by itself once the cause has passed. To try now:',
			'retrying', 'SELECT event_store.resume(%L);'
		WHERE status = 'retrying' AND lag_time >= patience
		UNION ALL
		SELECT 'warning', 'is paused, ' || lag, 'Unless that is intended:',
			'paused', 'SELECT event_store.resume(%L);'
		WHERE status = 'paused'
		UNION ALL
		SELECT 'warning', format('has %s parked, with later events held',
				CASE parked_keys WHEN 1 THEN '1 key' ELSE parked_keys || ' keys' END),
			'View event_store.dead_letters has the errors. Remove their cause, or skip the events. Then:',
			'parked_keys', 'SELECT event_store.retry(%L);'
		WHERE parked_keys > 0
		UNION ALL
		SELECT 'warning', 'has rows that may differ from a replay, as its code or its table has changed',
			'To replay it, while readers keep the old rows:', 'stale', 'SELECT event_store.rebuild(%L);'
		WHERE stale AND status NOT IN ('failed', 'rebuilding')
		UNION ALL
		SELECT 'info', 'is being rebuilt',
			'View event_store.rebuilds shows its progress. To wait for the end:',
			'rebuilding', 'SELECT event_store.wait_for(%L, ''1 day'', allow_parked => true);'
		WHERE status = 'rebuilding'
		UNION ALL
		SELECT 'warning', 'is ' || lag,
			'Deal with any finding on the feed or the workers first. If it is slow, give it more '
				'partitions. To apply the events in your own session:', 'lag',
			'SELECT event_store.catch_up(%L);'
		WHERE kind = 'projection' AND status IN ('running', 'stale') AND lag_time > patience
		UNION ALL
		SELECT 'warning', format('is %s, and %s', lag,
				coalesce('is leased to ' || holders, 'nobody is receiving from it')),
			'Start its consumers, or add consumers and partitions. To see who holds its batches:',
			'lag', 'SELECT * FROM event_store.leases WHERE subscription = %L;'
		WHERE kind = 'subscription' AND status = 'running' AND lag_time > patience
		UNION ALL
		SELECT 'critical', 'has events still to deal with that cannot be read',
			'The store is damaged. To see where, and so what to restore:',
			'lag_unknown', 'SELECT * FROM event_store.verify();'
		WHERE lag_events IS NULL
	) f (severity, problem, advice, finding, command);
END;
COMMENT ON FUNCTION event_store.consumer_findings IS
	'internal: finds failed, retrying, paused, parked_keys, stale, rebuilding, lag, lag_unknown';

INSERT INTO event_store.required_levels VALUES ('monitor', 'EXECUTE', '{consumer_findings}');
