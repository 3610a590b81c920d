-- Has a row once the store has tenants.
CREATE TABLE event_store.tenant_pattern (
	pattern text NOT NULL,
	singleton bool DEFAULT true CONSTRAINT tenant_pattern_singleton PRIMARY KEY
);
SELECT pg_catalog.pg_extension_config_dump('event_store.tenant_pattern', '');

-- For each row, since logical replication fires no other trigger.
CREATE TRIGGER announce AFTER INSERT OR UPDATE OR DELETE ON event_store.tenant_pattern
	FOR EACH ROW EXECUTE FUNCTION event_store.announce_change();
ALTER TABLE event_store.tenant_pattern ENABLE ALWAYS TRIGGER announce;

CREATE FUNCTION event_store.enable_tenants(pattern text = '@([^@]+)$') RETURNS void
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_enable_tenants';
COMMENT ON FUNCTION event_store.enable_tenants IS
	'says, once and for good, which part of a stream''s name is its tenant';

CREATE FUNCTION event_store.tenant(stream text) RETURNS text
	LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'es_tenant';
COMMENT ON FUNCTION event_store.tenant IS 'a stream''s tenant, or NULL if it has none';

INSERT INTO event_store.required_levels VALUES
	('admin', 'EXECUTE', '{enable_tenants}'),
	('read', 'EXECUTE', '{tenant}');
