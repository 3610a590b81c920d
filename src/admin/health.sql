-- health() runs the checks in the files health_*.sql. A check is a function
-- SUBJECT_findings(patience interval) RETURNS SETOF finding, whose comment lists the findings that it
-- can give. The tests require of each an entry in docs/monitoring.md, and a test that cures it.
--
-- Checks run with the caller's rights, on the views that pg_monitor may read, and so show the text of
-- an error only to those who may read events.

CREATE TYPE event_store.finding AS (
	severity text, subject text, problem text, advice text, finding text, command text
);
COMMENT ON TYPE event_store.finding IS 'a row of health()';

-- A check that fails becomes a finding, so that damage in one place hides nothing elsewhere.
CREATE FUNCTION event_store.run_check(name name, patience interval) RETURNS SETOF event_store.finding
	LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	check_call constant text := format('event_store.%I(interval %L)', name, patience);
	findings event_store.finding[];
BEGIN
	BEGIN
		EXECUTE format('SELECT array_agg(f) FROM %s f', check_call) INTO findings;
	EXCEPTION WHEN OTHERS THEN
		IF SQLSTATE = '55P03' THEN
			findings := ARRAY(SELECT f FROM event_store.lock_findings() f);
		END IF;
		IF coalesce(cardinality(findings), 0) = 0 THEN
			findings := ARRAY[('critical', 'store',
				concat(name, ' failed with SQLSTATE ', SQLSTATE,
					CASE WHEN to_regclass('event_store.events') IS NOT NULL AND event_store.reads_all()
						THEN ': ' || SQLERRM END),
				'Part of the store is damaged, missing or locked. Mend it, and check again:',
				'check_failed', format('SELECT * FROM %s;', check_call))::event_store.finding];
		END IF;
	END;
	RETURN QUERY SELECT * FROM unnest(findings);
END $$;
COMMENT ON FUNCTION event_store.run_check IS 'internal: finds check_failed';

CREATE FUNCTION event_store.health(patience interval = '1 min') RETURNS SETOF event_store.finding
	LANGUAGE plpgsql ROWS 10
	SET search_path = pg_catalog, pg_temp SET lock_timeout = '1s' SET jit = off AS $$
DECLARE
	findings event_store.finding[];
	check_name name;
BEGIN
	IF patience IS NULL OR patience < '0' THEN
		RAISE 'patience must not be null or negative' USING HINT = 'Leave it out for one minute.',
			ERRCODE = CASE WHEN patience IS NULL THEN '22004' ELSE '22023' END;
	END IF;

	-- Only the extension's own functions: whoever may create in its schema must not add a check.
	FOR check_name IN
		SELECT p.proname FROM pg_extension e
		JOIN pg_depend d ON (d.refclassid, d.refobjid) = (e.tableoid, e.oid) AND d.deptype = 'e'
		JOIN pg_proc p ON (p.tableoid, p.oid) = (d.classid, d.objid)
		WHERE e.extname = 'event_store' AND p.pronamespace = 'event_store'::regnamespace
			AND p.proname LIKE '%findings' AND oidvectortypes(p.proargtypes) = 'interval'
		ORDER BY 1
	LOOP
		findings := findings || ARRAY(SELECT f FROM event_store.run_check(check_name, patience) f);

		-- The checks that follow would each wait a second for the same lock.
		IF EXISTS (SELECT FROM unnest(findings) f WHERE f.finding = 'locked') THEN
			SET LOCAL lock_timeout = '10ms';
		END IF;
	END LOOP;

	RETURN QUERY
	SELECT f.severity, f.subject, f.problem, f.advice || ' ' || f.command, f.finding, f.command
	FROM (SELECT DISTINCT * FROM unnest(findings)) f
	ORDER BY array_position('{critical, warning, info}', f.severity), f.subject, f.finding, f.problem;
END $$;
COMMENT ON FUNCTION event_store.health IS 'what is wrong with the store, and the command for it';

INSERT INTO event_store.required_levels VALUES ('monitor', 'EXECUTE', '{health, run_check}');
