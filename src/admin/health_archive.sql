CREATE FUNCTION event_store.archive_findings(patience interval) RETURNS SETOF event_store.finding
	LANGUAGE sql
BEGIN ATOMIC
	SELECT 'warning', category,
		format('the archive policy is %s behind', date_trunc('second', lag_time)),
		'Workers are short of time, or failing. To archive in your own session:', 'archive_behind',
		format('SELECT event_store.archive(older_than => %L, categories => ARRAY[%L], '
			'max_count => 100000);', older_than, category)
	FROM event_store.archive_policies
	-- A policy rests for up to ten minutes by design.
	WHERE lag_time >= patience + '10 min';
END;
COMMENT ON FUNCTION event_store.archive_findings IS
	'internal: finds archive_behind';

INSERT INTO event_store.required_levels VALUES ('monitor', 'EXECUTE', '{archive_findings}');
