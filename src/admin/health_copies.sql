CREATE FUNCTION event_store.copy_findings(patience interval) RETURNS SETOF event_store.finding
	LANGUAGE sql
BEGIN ATOMIC
	SELECT 'critical', 'store',
		'the store was restored and has not been used since, so no background work runs',
		'Once the restore has finished, start it on the primary. This also resumes paused consumers:',
		'restored', 'SELECT event_store.resume();'
	FROM event_store.worker_status WHERE dormant;
END;
COMMENT ON FUNCTION event_store.copy_findings IS
	'internal: finds restored';

INSERT INTO event_store.required_levels VALUES ('monitor', 'EXECUTE', '{copy_findings}');
