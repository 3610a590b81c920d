-- The lowest level that may use each function and view; what is not listed is nobody's. The install
-- script fills it, next to each definition, so a dump has no need of its rows.
CREATE TABLE event_store.required_levels (
	level text NOT NULL CHECK (level IN ('monitor', 'read', 'write', 'admin')),
	privilege text NOT NULL CHECK (privilege IN ('EXECUTE', 'SELECT', 'INSERT')),
	names text[] NOT NULL
);
ALTER TABLE event_store.required_levels REPLICA IDENTITY FULL;
SELECT pg_catalog.pg_extension_config_dump('event_store.required_levels', 'WHERE false');

-- Tells the backends that cache a table of a change to it.
CREATE FUNCTION event_store.announce_change() RETURNS trigger
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_announce_change';
