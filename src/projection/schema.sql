-- Functions, tables and roles are stored by name, since OIDs do not survive a dump.
CREATE TABLE event_store.projection_definitions (
	consumer int CONSTRAINT projection_definitions_by_consumer PRIMARY KEY,
	revision int NOT NULL,
	mode text NOT NULL,
	on_error text NOT NULL,
	snapshot_every int,
	owner text NOT NULL,
	settings text[] NOT NULL,           -- names and values, in turn
	categories text[],
	follows text[],
	reducer text,
	handler text,
	key text,
	reset text,
	read_model text,
	fingerprint bytea,                  -- of the functions that the rows were built with
	trusted_owners name[],              -- whose functions and tables it may use; see core/owner.c
	children text[],                    -- functions, and the table that each returns
	child_tables text[]
);
SELECT pg_catalog.pg_extension_config_dump('event_store.projection_definitions', '');

-- Backends cache which tables are read models.
CREATE TRIGGER announce AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE
	ON event_store.projection_definitions EXECUTE FUNCTION event_store.announce_type_change();
ALTER TABLE event_store.projection_definitions ENABLE ALWAYS TRIGGER announce;

-- A projection with a row here is stale. There is no key, so that no writer waits for another.
CREATE TABLE event_store.outside_writes (
	consumer int NOT NULL,
	cause text NOT NULL                 -- one of those in outside_writes.h
);
ALTER TABLE event_store.outside_writes REPLICA IDENTITY FULL;
SELECT pg_catalog.pg_extension_config_dump('event_store.outside_writes', '');

-- The tables that projections have left behind.
CREATE TABLE event_store.former_read_models (name text PRIMARY KEY);
SELECT pg_catalog.pg_extension_config_dump('event_store.former_read_models', '');

CREATE TABLE event_store.follows (
	consumer int,
	stream text COLLATE "C",
	key text COLLATE "C",
	CONSTRAINT follows_by_stream PRIMARY KEY (consumer, stream, key)
);
CREATE INDEX follows_by_key ON event_store.follows (consumer, key);
ALTER TABLE event_store.follows ALTER key SET STATISTICS 0, ALTER stream SET STATISTICS 0;
SELECT pg_catalog.pg_extension_config_dump('event_store.follows', '');

-- Rows that are being rebuilt, out of readers' sight.
CREATE TABLE event_store.staged_rows (
	position bigint NOT NULL,           -- the event to blame if the table rejects the row
	consumer int,
	key text COLLATE "C",
	state text NOT NULL,                -- the row, as a record literal or as in kept_states
	CONSTRAINT staged_rows_by_key PRIMARY KEY (consumer, key)
) WITH (fillfactor = 50);
ALTER TABLE event_store.staged_rows ALTER state SET STATISTICS 0, ALTER key SET STATISTICS 0;
SELECT pg_catalog.pg_extension_config_dump('event_store.staged_rows', '');

-- The keys whose rows the end of a rebuild has to look at. No row is needed once that has ended or
-- failed, so dumps leave them out.
CREATE TABLE event_store.differing_keys (consumer int NOT NULL, key text COLLATE "C" NOT NULL);
CREATE INDEX differing_keys_by_key ON event_store.differing_keys (consumer, key);
ALTER TABLE event_store.differing_keys REPLICA IDENTITY FULL, ALTER key SET STATISTICS 0;

-- Generations that are gone, but whose staged rows, follows and sources a worker has yet to delete.
CREATE TABLE event_store.retired_generations (consumer int PRIMARY KEY);
SELECT pg_catalog.pg_extension_config_dump('event_store.retired_generations', '');

-- Always empty. It gives a row type to document projections that store no rows.
CREATE TABLE event_store.live_documents (
	key text PRIMARY KEY, state jsonb NOT NULL, version bigint NOT NULL, position bigint NOT NULL
);
SELECT pg_catalog.pg_extension_config_dump('event_store.live_documents', '');
