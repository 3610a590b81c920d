-- Roles that are limited to categories, to a tenant, or to subscriptions.
CREATE EXTENSION event_store;
SET search_path = public, event_store;
\pset tuples_only on
\pset format unaligned
\set SHOW_CONTEXT never

CREATE ROLE regress_acme;
CREATE ROLE regress_orders;
CREATE ROLE regress_pool;
CREATE ROLE regress_both IN ROLE regress_acme, regress_orders;
CREATE ROLE regress_nobody;
CREATE ROLE regress_admin;
CREATE ROLE regress_relay;
SELECT grant_access('regress_acme', 'write'), grant_access('regress_orders', 'read'),
	grant_access('regress_pool', 'write'), grant_access('regress_admin', 'admin');
CREATE SCHEMA app;
CREATE FUNCTION app.tenant() RETURNS text LANGUAGE sql STABLE RETURN current_setting('app.tenant', true);
CREATE VIEW seen WITH (security_invoker) AS
SELECT (SELECT string_agg(stream, ' ' ORDER BY stream) FROM streams), (SELECT count(*) FROM events),
	current_tenant();
GRANT SELECT ON seen TO PUBLIC;

SELECT count(append(category || '-1' || tenant, 'Made', id => md5(category || tenant)::uuid, tags => ARRAY[category]))
FROM unnest('{order, user}'::text[]) category, unnest('{@acme, @beta, ""}'::text[]) tenant;

-- Bad input.
SELECT limit_access('regress_acme', tenant => 'acme');
SELECT enable_tenants();
SELECT limit_access('regress_acme');
SELECT limit_access(NULL, '{order}');
SELECT limit_access('1', '{order}');
SELECT limit_access('regress_acme', '{}');
SELECT limit_access('regress_acme', '{order-1}');
SELECT limit_access('regress_acme', '{NULL}');
SELECT limit_access('regress_acme', tenant => '');
SELECT limit_access('regress_acme', tenant => 'acme', tenant_from => 'app.tenant');
SELECT limit_access('regress_acme', tenant_from => 'app.missing');
SELECT limit_access('regress_acme', tenant_from => 'pg_backend_pid');
ALTER FUNCTION app.tenant IMMUTABLE;
SELECT limit_access('regress_acme', tenant_from => 'app.tenant');
ALTER FUNCTION app.tenant STABLE;
SELECT limit_access('regress_admin', '{order}');
SELECT limit_access('regress_both', '{order}');
GRANT pg_read_all_data TO regress_acme;
SELECT limit_access('regress_acme', '{order}');
REVOKE pg_read_all_data FROM regress_acme;
SET ROLE regress_admin;
SELECT limit_access('regress_acme', tenant_from => 'pg_catalog.version');
RESET ROLE;
ALTER FUNCTION app.tenant OWNER TO regress_pool;
SELECT limit_access('regress_pool', tenant_from => 'app.tenant');
ALTER FUNCTION app.tenant OWNER TO CURRENT_USER;

SELECT limit_access('regress_acme', tenant => 'acme'), limit_access('regress_orders', '{order}'),
	limit_access('regress_pool', tenant_from => 'app.tenant');
SELECT * FROM grants ORDER BY role;

-- One tenant. Another's stream is refused in the same words whether it exists or not.
SET ROLE regress_acme;
TABLE seen;
SELECT stream FROM read_all();
SELECT head() = max(position), position_at('infinity') = max(position) FROM events;
SELECT read_stream('order-1@beta');
SELECT read_stream('order-2@beta');
SELECT append('order-1', 'Made');
SELECT append_streams('[{"stream": "order-1@acme", "events": [{"type": "Made"}]},
	{"stream": "order-1@beta", "events": [], "expected_version": 7}]');
SELECT count(*) FROM events WHERE stream = 'order-1@beta' OR id = md5('order@beta')::uuid;

-- Ids are shared, and tags are not.
SELECT append('order-1@acme', 'Paid', id => md5('order@beta')::uuid);
SELECT append('order-1@acme', 'Paid', id => md5('user@acme')::uuid);
SELECT stream FROM read_tagged('[{"tags": ["order"]}]');
SELECT append_if('[{"stream": "order-1@acme", "type": "Paid"}]', '[{"tags": ["order"]}]', head()) > 0;

-- Monitoring counts everybody's events.
SELECT count(*) FROM stats;

-- Categories, and the union of two grants, level by level.
SET ROLE regress_orders;
TABLE seen;
SELECT count(*) FROM read_all(categories => '{user}');
SET ROLE regress_both;
TABLE seen;
SELECT append('user-1@acme', 'Renamed');
SELECT append('order-1@beta', 'Paid');

-- A tenant from a function, which is asked anew for each statement.
SET ROLE regress_pool;
TABLE seen;
SELECT current_tenant() IS NULL;
SET app.tenant = 'beta';
TABLE seen;
SET app.tenant = '';
SELECT append('order-1@', 'Made');
RESET ROLE;

-- It runs as its owner, whatever the caller's path and temporary tables.
CREATE TABLE app.members AS SELECT 'acme' AS tenant;
CREATE FUNCTION app.looked_up() RETURNS text LANGUAGE sql SET search_path = app AS 'TABLE members';
CREATE FUNCTION app.who() RETURNS text LANGUAGE sql STABLE RETURN (current_user = session_user)::text;
SELECT limit_access('regress_pool', tenant_from => 'app.looked_up');
SET ROLE regress_pool;
CREATE TEMP TABLE members AS SELECT 'beta' AS tenant;
SELECT current_tenant();
DROP TABLE members;
RESET ROLE;
SELECT limit_access('regress_pool', tenant_from => 'app.who');
SET ROLE regress_pool;
SELECT current_tenant();
RESET ROLE;
SELECT limit_access('regress_pool', tenant_from => 'app.tenant');
DROP TABLE app.members;
DROP FUNCTION app.looked_up, app.who;

-- A second call leaves the other limit, and so does grant_access.
SELECT limit_access('regress_acme', '{user}'), grant_access('regress_acme', 'write');
SELECT grant_access('regress_acme', 'admin');
SET ROLE regress_acme;
TABLE seen;
SELECT count(*) FROM stats;

-- A condition covers the tenant's other categories, and says nothing of their events.
SELECT append_if('[{"stream": "user-1@acme", "type": "Made"}]', '[{"tags": ["order"]}]', 0);
RESET ROLE;

-- Nothing that a limited role may do is passed on to a role that has no level, and so no limit.
GRANT CREATE ON SCHEMA public TO regress_acme;
SET ROLE regress_acme;
CREATE VIEW lent AS TABLE events;
GRANT SELECT ON lent TO regress_nobody;
\set VERBOSITY terse
SELECT set_config('role', 'regress_nobody', true), (SELECT count(*) FROM read_all());
SELECT set_config('role', 'regress_nobody', true), append('order-1@beta', 'Paid');
BEGIN;
DECLARE later CURSOR FOR TABLE streams;
SET ROLE regress_nobody;
FETCH later;
ROLLBACK;
SET ROLE regress_nobody;
TABLE lent;
RESET ROLE;

-- The count of hidden rows does not depend on what is sought, and a stream's own name still has its index.
CREATE FUNCTION plan_of(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	plan jsonb;
BEGIN
	EXECUTE 'EXPLAIN (ANALYZE, TIMING off, FORMAT json) ' || query INTO plan;
	RETURN jsonb_path_query_array(plan, 'strict $.**."Rows Removed by Filter"')
		|| jsonb_path_query_array(plan, 'strict $.**."Actual Rows"')
		|| jsonb_path_query_array(plan, 'strict $.**."Plan Rows"')
		|| jsonb_path_query_array(plan, 'strict $.**."Index Name"');
END $$;
CREATE FUNCTION inlined() RETURNS SETOF streams LANGUAGE sql STABLE AS 'TABLE event_store.streams';
ANALYZE stored_streams;
SET enable_seqscan = off;
SET ROLE regress_acme;
SELECT plan_of(format(query, 'order-1@beta')) = plan_of(format(query, 'order-9@beta'))
FROM unnest(ARRAY['SELECT stream FROM streams WHERE stream = %L', 'SELECT stream FROM streams WHERE stream >= %L',
	'SELECT (SELECT count(*) FROM streams WHERE stream IN (%L, ''x''))']) query;
SELECT plan_of($$SELECT stream FROM streams WHERE stream = 'user-1@acme'$$) ~ 'stored_streams_by_name';
SELECT stream, tenant FROM streams WHERE stream = 'user-1@acme';
SELECT stream FROM inlined();
SELECT stream FROM inlined() WHERE stream > 'order';
RESET ROLE;
RESET enable_seqscan;

-- A plan that was made for an unlimited role serves neither another role, nor this one once it is limited.
SELECT grant_access('regress_nobody', 'read');
GRANT regress_nobody TO regress_both;
PREPARE count_streams AS SELECT count(*) FROM streams;
SET ROLE regress_both;
EXECUTE count_streams;
SET ROLE regress_orders;
EXECUTE count_streams;
SET ROLE regress_both;
EXECUTE count_streams;
RESET ROLE;
REVOKE regress_nobody FROM regress_both;
SET ROLE regress_both;
EXECUTE count_streams;
RESET ROLE;
GRANT regress_nobody TO regress_pool;
SELECT limit_access('regress_pool', '{order, user}');
SELECT revoke_access('regress_nobody');

-- Limits follow names, and trust no other owner's function.
ALTER ROLE regress_pool RENAME TO regress_renamed;
ALTER FUNCTION app.tenant RENAME TO chosen;
ALTER SCHEMA app RENAME TO api;
ALTER FUNCTION api.chosen OWNER TO regress_relay;
SELECT * FROM grants WHERE tenant_from IS NOT NULL;
SET app.tenant = 'beta';
SET ROLE regress_renamed;
TABLE seen;
RESET ROLE;
DROP FUNCTION api.chosen;
GRANT ALL ON SCHEMA api TO regress_acme;
SET ROLE regress_acme;
CREATE FUNCTION api.chosen() RETURNS text LANGUAGE sql RETURN 'acme';
ALTER FUNCTION api.chosen RENAME TO other;
ALTER FUNCTION api.other RENAME TO chosen;
SET ROLE regress_renamed;
TABLE seen;
RESET ROLE;

-- Either half of a limit is enough to keep a role limited.
REVOKE ALL ON FUNCTION sign_of_limits FROM regress_orders;
DELETE FROM stored_grants WHERE role = 'regress_acme';
SELECT grant_access('regress_acme', 'write');
SELECT * FROM grants WHERE role IN ('regress_acme', 'regress_orders') ORDER BY role;
SET ROLE regress_acme;
TABLE seen;
SET ROLE regress_orders;
TABLE seen;
SET client_min_messages = error;
DROP OWNED BY regress_orders;
RESET client_min_messages;
TABLE seen;
RESET ROLE;
SELECT revoke_access('regress_acme'), grant_access('regress_acme', 'read');
SET ROLE regress_acme;
TABLE seen;
RESET ROLE;

-- A subscription is granted whole, with no level.
SELECT create_subscription('outbox', '{order}'), create_subscription('other');
SELECT grant_subscription('regress_relay', 'missing');
SELECT grant_subscription('regress_relay', NULL);
SELECT grant_subscription('regress_relay', 'outbox');
SELECT receipt AS others FROM receive('other', 1) \gset
SET ROLE regress_relay;
SELECT string_agg(stream, ' '), min(receipt::text) AS receipt FROM receive('outbox') \gset
\echo :string_agg
SELECT extend_lease(:'receipt', '1 min'), ack(:'receipt');
SELECT receive('other');
SELECT ack(:'others');
SELECT read_all();
SET ROLE regress_renamed;
SELECT receive('outbox');
RESET ROLE;

-- It outlasts a change of level, and not the subscription.
SELECT grant_access('regress_relay', 'read');
SELECT * FROM grants WHERE role = 'regress_relay';
SET ROLE regress_relay;
SELECT count(*) FROM receive('outbox');
SELECT receive('other');
RESET ROLE;
SELECT drop_subscription('outbox'), create_subscription('outbox');
SET ROLE regress_relay;
SELECT receive('outbox');
RESET ROLE;
SELECT revoke_access('regress_relay'), grant_subscription('regress_relay', 'outbox'),
	revoke_subscription('regress_relay', 'outbox');
DROP ROLE regress_relay;

-- The last limit's end frees no call that was waiting for it.
SELECT revoke_access('regress_orders');
BEGIN;
SET LOCAL ROLE regress_renamed;
DECLARE waiting CURSOR FOR SELECT * FROM read_all();
RESET ROLE;
SELECT revoke_access('regress_renamed');
SET LOCAL ROLE regress_renamed;
FETCH waiting;
ROLLBACK;
SELECT limit_access('regress_acme', '{order}');

SET client_min_messages = warning;
DROP OWNED BY regress_acme, regress_orders, regress_renamed, regress_nobody, regress_admin;
SELECT count(*) FROM grants;
DROP ROLE regress_acme, regress_orders, regress_renamed, regress_both, regress_nobody, regress_admin;
DROP SCHEMA api;
DROP FUNCTION plan_of;
DROP EXTENSION event_store CASCADE;
