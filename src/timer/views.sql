CREATE VIEW event_store.timers WITH (security_barrier) AS
SELECT stream, name, due_at, type, data, metadata, unless, since_version, attempts, error
FROM event_store.stored_timers
WHERE event_store.is_unlimited() OR event_store.in_scope(stream);
COMMENT ON VIEW event_store.timers IS 'the timers that have yet to fire';

CREATE VIEW event_store.timer_backlog AS
SELECT * FROM
	(SELECT count(*) AS overdue_streams, min(due_at) AS overdue_since FROM event_store.stored_timers
	WHERE wake_at <= statement_timestamp() AND failing_since IS NULL) overdue,
	(SELECT count(*) AS failing_streams, min(failing_since) AS failing_since FROM event_store.stored_timers
	WHERE failing_since IS NOT NULL) failing;
COMMENT ON VIEW event_store.timer_backlog IS
	'how many streams have a timer that is overdue or failing, and since when';

INSERT INTO event_store.required_levels VALUES
	('read', 'SELECT', '{timers}'),
	('monitor', 'SELECT', '{timer_backlog}');
