-- Like to_regprocedure, which before PostgreSQL 16 raises if an argument's type is gone.
CREATE FUNCTION event_store.find_function(signature text) RETURNS oid
	LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN to_regprocedure(signature);
EXCEPTION WHEN undefined_object OR invalid_schema_name THEN
	RETURN NULL;
END $$;

-- Of what decides the results of these functions: see fingerprint.c. NULL once one of them is gone.
CREATE FUNCTION event_store.fingerprint(functions text[]) RETURNS bytea
	LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'es_fingerprint';

INSERT INTO event_store.required_levels VALUES ('monitor', 'EXECUTE', '{fingerprint}');
