-- health() calls this only after another check has given up on a lock, so it takes no patience.
CREATE FUNCTION event_store.lock_findings() RETURNS SETOF event_store.finding
	LANGUAGE sql
BEGIN ATOMIC
	SELECT 'critical', 'store',
		format('not everything could be checked: the store is locked, or about to be, by process %s',
			string_agg(DISTINCT l.pid::text, ', ')),
		'It is a command such as VACUUM FULL, ALTER or DROP. Let it finish, or end it:', 'locked',
		format('SELECT pg_terminate_backend(pid) FROM pg_locks WHERE pid = ANY (%L) '
			'AND relation = ANY (%L) AND mode = ''AccessExclusiveLock'' GROUP BY pid;',
			array_agg(DISTINCT l.pid), array_agg(DISTINCT l.relation))
	FROM pg_locks l JOIN pg_class c ON c.oid = l.relation JOIN pg_database d ON d.oid = l.database
	WHERE d.datname = current_database() AND c.relnamespace = 'event_store'::regnamespace
		AND l.mode = 'AccessExclusiveLock' AND l.pid <> pg_backend_pid() AND c.relname <> 'grants_change'
	HAVING count(*) > 0;
END;
COMMENT ON FUNCTION event_store.lock_findings IS
	'internal: finds locked';

INSERT INTO event_store.required_levels VALUES ('monitor', 'EXECUTE', '{lock_findings}');
