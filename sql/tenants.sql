-- Which part of a name is its tenant.
CREATE EXTENSION event_store;
SET search_path = public, event_store;

SELECT tenant('order-7@acme') IS NULL AS none_yet;
SELECT enable_tenants('@[^@]+$');
SELECT enable_tenants('(@)([^@]+)$');
SELECT enable_tenants('(');
SELECT enable_tenants(NULL);

-- The patterns that only cut at a separator give what the regular expression gives.
CREATE VIEW names (name) AS
SELECT concat(a, b, c, d) FROM (SELECT '{"",@,:,-,é,x,"\\n"}'::text[] || E'\n'::text) p (parts),
	unnest(parts) a, unnest(parts) b, unnest(parts) c, unnest(parts) d;
CREATE FUNCTION try_pattern(pattern text, OUT with_tenant bigint, OUT wrong bigint) LANGUAGE plpgsql AS $$
BEGIN
	PERFORM enable_tenants(pattern);
	SELECT count(tenant(name)), count(*) FILTER (WHERE tenant(name) IS DISTINCT FROM nullif(substring(name FROM pattern), ''))
	INTO with_tenant, wrong FROM names;
	RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
END $$;
SELECT pattern, with_tenant > 0 AS matches, wrong
FROM unnest(ARRAY['@([^@]+)$', '-([^-]+)$', '^([^:]+):', '-([^:]*):', '@(x)?']) pattern, try_pattern(pattern);
SELECT tenant('order-7@acme') IS NULL AS undone;

-- It is chosen once.
SELECT enable_tenants(), enable_tenants();
SELECT enable_tenants('^([^:]+):');
DELETE FROM tenant_pattern;
SELECT name, tenant(name) FROM unnest('{order-7@acme, user-ann@example.com@acme, order-7, order-7@}'::text[]) name;

DROP VIEW names;
DROP FUNCTION try_pattern;
DROP EXTENSION event_store;
CREATE EXTENSION event_store;
SELECT tenant('order-7@acme') IS NULL AS none_in_a_new_store;
DROP EXTENSION event_store;
