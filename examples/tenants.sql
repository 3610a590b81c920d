-- Many tenants behind one pooled role. The tenant comes from a JWT's claims, as PostgREST sets them.
-- Run it in a database that has the extension, or with: make psql <examples/tenants.sql

\set ON_ERROR_STOP on

SELECT event_store.enable_tenants();

-- PostgREST verifies the token, and puts its claims in this setting for one transaction.
-- Afterwards the setting is an empty string.
CREATE SCHEMA auth;
CREATE FUNCTION auth.tenant() RETURNS text LANGUAGE sql STABLE
  RETURN nullif(current_setting('request.jwt.claims', true), '')::jsonb->>'tenant';

CREATE ROLE web_user;
SELECT event_store.limit_access('web_user', categories => '{invoice}', tenant_from => 'auth.tenant');
SELECT event_store.grant_access('web_user', 'write');

-- One projection serves all tenants, and a policy keeps its rows apart. The projection's owner also
-- owns the table, so the policy does not apply to it.
CREATE TABLE invoices (stream text PRIMARY KEY, due numeric NOT NULL DEFAULT 0);
CREATE FUNCTION invoice(s invoices, e event_store.event) RETURNS invoices LANGUAGE plpgsql AS $$
BEGIN
  s.due := s.due + (e.data->>'amount')::numeric;
  RETURN s;
END $$;
SELECT event_store.create_projection('invoices', 'invoice', categories => '{invoice}', mode => 'inline');

ALTER TABLE invoices ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_tenant ON invoices USING (event_store.tenant(stream) = (SELECT event_store.current_tenant()));
GRANT SELECT ON invoices TO web_user;

-- PostgREST serves this as POST /rpc/charge. It runs with its caller's rights.
CREATE FUNCTION charge(number int, amount numeric) RETURNS bigint LANGUAGE sql
  RETURN event_store.append(format('invoice-%s@%s', number, event_store.current_tenant()), 'Charged',
    jsonb_build_object('amount', amount));

-- Each request is a transaction such as these.
BEGIN;
SET LOCAL ROLE web_user;
SET LOCAL request.jwt.claims = '{"role": "web_user", "tenant": "acme"}';
SELECT charge(1, 100), charge(1, 20);
COMMIT;

BEGIN;
SET LOCAL ROLE web_user;
SET LOCAL request.jwt.claims = '{"role": "web_user", "tenant": "globex"}';
SELECT charge(1, 7);

-- Neither query has a WHERE.
SELECT stream, due FROM invoices;
SELECT stream, version, data FROM event_store.events;
COMMIT;
