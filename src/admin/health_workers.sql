CREATE FUNCTION event_store.worker_findings(patience interval) RETURNS SETOF event_store.finding
	LANGUAGE sql
BEGIN ATOMIC
	SELECT 'critical', 'workers',
		CASE WHEN NOT w.launcher_running THEN 'the launcher is not running, so no worker can start'
			ELSE format('work has waited %s for a worker: %s',
				date_trunc('second', clock_timestamp() - w.unserved_since),
				CASE WHEN w.server_workers >= s.allowed
					THEN format('event_store.max_workers is %s, and none is free', s.allowed)
					ELSE format('none could start, and max_worker_processes is %s', s.slots) END) END,
		CASE WHEN w.launcher_running AND w.server_workers >= s.allowed THEN 'Allow more:'
			ELSE 'Unless the server log gives another reason, add slots, on standbys first, and restart:'
		END,
		CASE WHEN w.launcher_running THEN 'no_worker' ELSE 'no_launcher' END,
		CASE WHEN w.launcher_running AND w.server_workers >= s.allowed
			THEN format('ALTER SYSTEM SET event_store.max_workers = %s; SELECT pg_reload_conf();',
				s.allowed + 2)
			ELSE format('ALTER SYSTEM SET max_worker_processes = %s;', s.slots + s.allowed + 1) END
	FROM event_store.read_worker_status() w,
		(SELECT current_setting('event_store.max_workers')::int,
			current_setting('max_worker_processes')::int) s (allowed, slots)
	WHERE NOT pg_is_in_recovery()
		AND (NOT w.launcher_running OR clock_timestamp() - w.unserved_since >= patience)
	UNION ALL
	SELECT 'critical', coalesce(consumer, 'workers'),
		format('the job "%s" has failed %s times in a row over %s, last with SQLSTATE %s', job,
			failures, date_trunc('second', clock_timestamp() - since), sqlstate),
		'The server log has the error. The job is tried again within 30 seconds; to follow it:',
		'job_failing', 'TABLE event_store.failing_jobs;'
	FROM event_store.failing_jobs WHERE clock_timestamp() - since >= patience;
END;
COMMENT ON FUNCTION event_store.worker_findings IS
	'internal: finds no_launcher, no_worker, job_failing';

INSERT INTO event_store.required_levels VALUES ('monitor', 'EXECUTE', '{worker_findings}');
