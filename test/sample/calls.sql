-- A call of every function, and a way to try one and undo it.
SET search_path = public, event_store;

CREATE TABLE store_parameters AS
SELECT f.oid AS function, f.name AS function_name, n, proargnames[n] AS name, type::regtype,
	provariadic <> 0 AND n = pronargs AS is_variadic,
	coalesce(
		(SELECT value FROM sample_arguments s
			WHERE proargnames[n] = ANY (string_to_array(s.name, '|')) AND f.name ~ ('^(' || s.function || ')$')
			ORDER BY s.function = '.*', rank LIMIT 1),
		-- A plain NULL would let the planner drop the call of a strict function, and its check of rights.
		CASE WHEN n <= pronargs - pronargdefaults
			THEN format('(SELECT NULL::%s)', (pg_identify_object('pg_type'::regclass, type, 0)).identity) END) AS sample
FROM store_functions f JOIN pg_proc USING (oid), unnest(proargtypes::oid[]) WITH ORDINALITY a (type, n);
ALTER TABLE store_parameters ADD PRIMARY KEY (function, n);

-- "replacements" maps the names of parameters to expressions.
CREATE FUNCTION sample_call(function oid, replacements jsonb = '{}') RETURNS text LANGUAGE sql
RETURN (
	SELECT format('%s %s(%s)', CASE prokind WHEN 'p' THEN 'CALL' ELSE 'SELECT' END, full_name, (
		SELECT string_agg(CASE WHEN is_variadic THEN 'VARIADIC ' ELSE '' END || quote_ident(p.name) || ' => '
			|| coalesce(replacements->>p.name, sample), ', ' ORDER BY n)
		FROM store_parameters p WHERE p.function = f.oid))
	FROM store_functions f WHERE oid = function);

-- "output" is the start of the rows, or else of the error. Run it in a transaction of its own.
CREATE FUNCTION attempt(query text, OUT state text, OUT wrote bool, OUT output text)
LANGUAGE plpgsql AS $$
DECLARE
	detail text;
BEGIN
	BEGIN
		EXECUTE CASE WHEN query ^@ 'CALL' THEN query
			ELSE format('SELECT string_agg(left(r::text, 2000), '' '') FROM (%s) r', query) END INTO output;
		RAISE SQLSTATE 'UNDO0';
	EXCEPTION
		WHEN SQLSTATE 'UNDO0' THEN
			state := '00000';
		WHEN OTHERS OR query_canceled THEN
			GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
			state := SQLSTATE;
			output := left(SQLERRM, 200) || ' ' || left(detail, 200);
	END;
	wrote := pg_current_xact_id_if_assigned() IS NOT NULL;
END $$;
