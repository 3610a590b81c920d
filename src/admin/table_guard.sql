-- See table_guard.c.
CREATE FUNCTION event_store.mend_triggers(relation regclass) RETURNS void
	LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	weakened name;
BEGIN
	FOR weakened IN SELECT t.tgname FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid
		WHERE c.oid = relation AND c.relkind = 'r' AND t.tgenabled = 'O' AND t.tgname IN ('append_only', 'announce')
	LOOP
		EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', relation, weakened);
	END LOOP;
END $$;
