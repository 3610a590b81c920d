CREATE FUNCTION event_store.check_library() RETURNS void
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_check_library';
SELECT event_store.check_library();
DROP FUNCTION event_store.check_library();

-- Whoever owns the schema could put objects of their own in place of ours.
CREATE FUNCTION event_store.require_superuser_schema(name text) RETURNS void
	LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF NOT (SELECT r.rolsuper FROM pg_namespace n
			JOIN pg_roles r ON r.oid = n.nspowner WHERE n.nspname = name)
	THEN
		RAISE 'schema "%" exists, and its owner is not a superuser', name
			USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Rename or drop it first.';
	END IF;
END $$;
SELECT event_store.require_superuser_schema('event_store'::text);

CREATE FUNCTION event_store.require(value anyelement, name text) RETURNS anyelement
	LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF value IS NULL THEN
		RAISE '% must not be null', name USING ERRCODE = 'null_value_not_allowed',
			HINT = 'Give a value, or leave the argument out if it has a default.';
	END IF;
	RETURN value;
END $$;
