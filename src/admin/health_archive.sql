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
	WHERE lag_time >= patience + '10 min'
	UNION ALL
	SELECT 'critical', format('lane %s', lane),
		format('the archive segment with positions %s to %s cannot be read: %s',
			first_position, last_position, problem),
		'Put the bodies of the segments that cover those positions in a backup into table backup. Then:',
		'damaged_segment',
		format('SELECT event_store.repair_segment(%s, %s, ARRAY(SELECT body FROM backup));',
			lane, last_position)
	FROM event_store.damaged_segments;
END;
COMMENT ON FUNCTION event_store.archive_findings IS
	'internal: finds archive_behind, damaged_segment';

INSERT INTO event_store.required_levels VALUES ('monitor', 'EXECUTE', '{archive_findings}');
