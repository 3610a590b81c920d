CREATE FUNCTION event_store.timer_findings(patience interval) RETURNS SETOF event_store.finding
	LANGUAGE sql
BEGIN ATOMIC
	SELECT 'warning', 'timers',
		format('timers of %s streams are overdue, the oldest by %s', overdue_streams,
			date_trunc('second', clock_timestamp() - overdue_since)),
		'Unless workers are short or behind, an open transaction has taken such a stream. End it; to find it:',
		'timers_overdue',
		'SELECT pid, xact_start, state FROM pg_stat_activity WHERE backend_xid IS NOT NULL ORDER BY xact_start;'
	FROM event_store.timer_backlog
	WHERE clock_timestamp() - overdue_since >= patience AND NOT pg_is_in_recovery()
	UNION ALL
	SELECT 'warning', 'timers',
		format('timers of %s streams cannot be appended, the oldest for %s', failing_streams,
			date_trunc('second', clock_timestamp() - failing_since)),
		'Each is tried again within 30 seconds. Remove the cause, or set it anew or cancel it. To see the errors:',
		'timers_failing', 'SELECT stream, name, attempts, error FROM event_store.timers WHERE attempts > 0;'
	FROM event_store.timer_backlog WHERE clock_timestamp() - failing_since >= patience;
END;
COMMENT ON FUNCTION event_store.timer_findings IS
	'internal: finds timers_overdue, timers_failing';

INSERT INTO event_store.required_levels VALUES ('monitor', 'EXECUTE', '{timer_findings}');
