CREATE FUNCTION event_store.removal_findings(patience interval) RETURNS SETOF event_store.finding
	LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
BEGIN ATOMIC
	SELECT 'warning', format('retention policy of category "%s"', category),
		format('expired events have stayed for %s, as %s',
			date_trunc('second', clock_timestamp() - due_at), held_by),
		CASE WHEN held_command IS NOT NULL THEN 'They go once that has ended:'
			ELSE 'They go once that has ended. If it never will, end the policy:' END,
		'retention_held', coalesce(held_command, format('SELECT event_store.drop_retention(%L);', category))
	FROM event_store.stored_retention_policies
	WHERE held_by IS NOT NULL AND due_at <= clock_timestamp() - patience
	UNION ALL
	SELECT 'warning', format('event type "%s"', type),
		format('protected field "%s" is in none of its first or last events', field),
		'If the field has another path, protect that one. Then:', 'protection_unmatched',
		format('SELECT event_store.unprotect(%L, ARRAY[%L]);', type, field)
	FROM event_store.unmatched_protections();
END;
COMMENT ON FUNCTION event_store.removal_findings IS
	'internal: finds retention_held, protection_unmatched';

INSERT INTO event_store.required_levels VALUES ('monitor', 'EXECUTE', '{removal_findings}');
