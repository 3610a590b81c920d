CREATE FUNCTION event_store.table_findings(patience interval) RETURNS SETOF event_store.finding
	LANGUAGE sql
BEGIN ATOMIC
	SELECT 'warning', c.relname::text, format('trigger %I does not always fire', t.tgname),
		'It guards the table against changes from outside. Turn it on again:', 'trigger_disabled',
		format('ALTER TABLE event_store.%I ENABLE ALWAYS TRIGGER %I;', c.relname, t.tgname)
	FROM pg_catalog.pg_trigger t JOIN pg_catalog.pg_class c ON c.oid = t.tgrelid
	WHERE c.relnamespace = 'event_store'::regnamespace AND c.relkind = 'r' AND t.tgenabled <> 'A'
		AND t.tgname IN ('append_only', 'announce');
END;
COMMENT ON FUNCTION event_store.table_findings IS 'internal: finds trigger_disabled';

INSERT INTO event_store.required_levels VALUES ('monitor', 'EXECUTE', '{table_findings}');
