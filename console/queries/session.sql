-- It reads only the catalog, so that it answers any role, in any database.
SELECT current_database() AS database, current_user AS role, pg_is_in_recovery() AS standby,
	(SELECT extversion FROM pg_extension WHERE extname = 'event_store') AS version,
	ARRAY(
		SELECT proname FROM pg_proc
		WHERE proname IN ('retry', 'skip', 'pause', 'resume', 'rebuild', 'cancel_rebuild', 'cancel_timer')
			AND pronamespace = to_regnamespace('event_store') AND has_function_privilege(oid, 'EXECUTE')
	) AS actions
