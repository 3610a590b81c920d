CREATE FUNCTION event_store.lease_findings(patience interval) RETURNS SETOF event_store.finding
	LANGUAGE sql
BEGIN ATOMIC
	SELECT 'warning', subscription,
		format('subscription has %s expired leases, last held by %s', count(*),
			string_agg(DISTINCT coalesce(application_name, role), ', ')),
		'The next receive delivers them again, so restart its consumers. To see the batches:',
		'lease_expired', format('SELECT * FROM event_store.leases WHERE subscription = %L;', subscription)
	FROM event_store.leases WHERE clock_timestamp() - expires_at >= patience GROUP BY subscription;
END;
COMMENT ON FUNCTION event_store.lease_findings IS
	'internal: finds lease_expired';

INSERT INTO event_store.required_levels VALUES ('monitor', 'EXECUTE', '{lease_findings}');
