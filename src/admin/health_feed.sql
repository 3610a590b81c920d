CREATE FUNCTION event_store.feed_findings(patience interval) RETURNS SETOF event_store.finding
	LANGUAGE sql
BEGIN ATOMIC
	SELECT 'critical', 'feed',
		format('process %s%s has appended in a transaction that has been open for %s, and holds '
			'the feed below position %s', o.pid,
			' (role ' || pg_get_userbyid(a.usesysid) || ', application "' || a.application_name ||
				'", ' || a.state || ')',
			date_trunc('second', clock_timestamp() - o.xact_start), o.first_position),
		'Have it commit, or end it, which rolls its events back:', 'feed_held',
		format('SELECT pg_terminate_backend(pid) FROM event_store.open_appends '
			'WHERE pid = %s AND first_position = %s;', o.pid, o.first_position)
	FROM event_store.open_appends o LEFT JOIN LATERAL pg_stat_get_activity(o.pid) a ON true
	WHERE clock_timestamp() - o.xact_start >= patience
	UNION ALL
	SELECT 'warning', 'feed',
		format('this standby''s feed ends at position %s, short of an event recorded %s ago',
			settled_position, date_trunc('second', clock_timestamp() - unsettled_since)),
		'Replication lags, or the primary has an open append or no worker. On the primary:',
		'standby_feed_behind', 'SELECT * FROM event_store.health();'
	FROM event_store.worker_status
	WHERE pg_is_in_recovery() AND clock_timestamp() - unsettled_since >= patience;
END;
COMMENT ON FUNCTION event_store.feed_findings IS
	'internal: finds feed_held, standby_feed_behind';

INSERT INTO event_store.required_levels VALUES ('monitor', 'EXECUTE', '{feed_findings}');
