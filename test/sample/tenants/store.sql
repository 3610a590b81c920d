SELECT enable_tenants();
CREATE FUNCTION sample_tenant() RETURNS text LANGUAGE sql STABLE RETURN current_setting('sample.tenant', true);
CREATE ROLE acme LOGIN;
CREATE ROLE pooled LOGIN;
CREATE ROLE relay LOGIN;
SELECT grant_access('acme', 'write'), limit_access('acme', '{lead}', tenant => 'acme');
SELECT limit_access('pooled', tenant_from => 'sample_tenant'), grant_access('pooled', 'read');
SELECT grant_subscription('relay', 'mailer');
SELECT append('lead-1@' || tenant, 'Met', '{"note": "classified"}') FROM unnest('{acme, beta}'::text[]) tenant;
