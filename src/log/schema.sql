CREATE TYPE event_store.event AS (
	position bigint, stream text, version bigint, type text, data jsonb, metadata jsonb, id uuid,
	recorded_at timestamptz, schema_version int, tags text[]
);
COMMENT ON TYPE event_store.event IS 'an event, as every read returns it and every reducer takes it';

CREATE FUNCTION event_store.category(stream text) RETURNS text
	LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'es_category';
COMMENT ON FUNCTION event_store.category IS 'a stream''s name up to its first hyphen';

CREATE FUNCTION event_store.category_key(stream text) RETURNS bigint
	LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'es_category_key';

-- A generated id has 48 bits for the position.
CREATE SEQUENCE event_store.position_counter MAXVALUE 281474976710655;
SELECT pg_catalog.pg_extension_config_dump('event_store.position_counter', '');

-- Where the counter last jumped: see position_counter.c. Like the marker, it is left out of dumps.
CREATE SEQUENCE event_store.last_jump_place MINVALUE -9223372036854775808;
INSERT INTO event_store.required_levels VALUES ('admin', 'SELECT', '{last_jump_place}');

CREATE TABLE event_store.stored_streams (
	key bigint NOT NULL,                -- the position of the first event
	created_at timestamptz NOT NULL,
	deleted_version bigint NOT NULL,    -- its version when it was deleted, or 0
	status "char" NOT NULL,             -- open, closed or deleted, by first letter
	name text COLLATE "C" CONSTRAINT stored_streams_by_name PRIMARY KEY
);
SELECT pg_catalog.pg_extension_config_dump('event_store.stored_streams', '');

-- Fixed-width columns come first, widest first, so that rows need no padding.
CREATE TABLE event_store.stored_events (
	position bigint CONSTRAINT stored_events_by_position PRIMARY KEY WITH (fillfactor = 100),
	stream_key bigint NOT NULL,
	version bigint NOT NULL,
	recorded_at timestamptz NOT NULL,
	id uuid NOT NULL,
	schema_version int NOT NULL,
	flags smallint NOT NULL,            -- 1: the caller gave the id; 2 and 4: first and last of its append;
	                                    -- 8: it has protected values
	stream text NOT NULL,
	type text NOT NULL,
	data jsonb NOT NULL,
	metadata jsonb,
	tags text[]
) WITH (
	-- Freeze rows while they are still in memory, rather than all at once years later.
	autovacuum_freeze_min_age = 0,
	autovacuum_vacuum_insert_threshold = 100000,
	autovacuum_vacuum_insert_scale_factor = 0.01,
	-- Rows that were archived slow down scans until they are vacuumed.
	autovacuum_vacuum_scale_factor = 0.02
);
CREATE UNIQUE INDEX stored_events_by_stream ON event_store.stored_events (stream_key, version);
CREATE INDEX stored_events_by_category
	ON event_store.stored_events (event_store.category_key(stream), position)
	WITH (fillfactor = 100, deduplicate_items = off);
CREATE UNIQUE INDEX stored_events_by_given_id ON event_store.stored_events (id) WHERE flags & 1 = 1;
SELECT pg_catalog.pg_extension_config_dump('event_store.stored_events', '');

-- Scans look at the names of aborted rows too, whose out-of-line values vacuum may have removed.
ALTER TABLE event_store.stored_events ALTER stream SET STORAGE MAIN, ALTER type SET STORAGE MAIN;

-- Statistics would keep copies of events' contents.
ALTER TABLE event_store.stored_events
	ALTER data SET STATISTICS 0, ALTER metadata SET STATISTICS 0;

DO $$
BEGIN
	ALTER TABLE event_store.stored_events
		ALTER data SET COMPRESSION lz4, ALTER metadata SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
	NULL; -- a server built without lz4 compresses more slowly, and that is all
END $$;

-- One row, written by a worker. A dump leaves it out, which is how a restored store is known.
CREATE TABLE event_store.marker (
	system_identifier bigint NOT NULL,
	timeline bigint NOT NULL,
	base_backup bigint NOT NULL,        -- a hash of the label that the server last started from
	settled_position bigint NOT NULL,   -- no open transaction holds a position up to here
	singleton bool DEFAULT true CONSTRAINT marker_singleton PRIMARY KEY
);
SELECT pg_catalog.pg_extension_config_dump('event_store.marker', 'WHERE false');

CREATE FUNCTION event_store.refuse_change() RETURNS trigger
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_refuse_change';

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON event_store.stored_events
	EXECUTE FUNCTION event_store.refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON event_store.stored_streams
	EXECUTE FUNCTION event_store.refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON event_store.tenant_pattern
	EXECUTE FUNCTION event_store.refuse_change();
ALTER TABLE event_store.tenant_pattern ENABLE ALWAYS TRIGGER append_only;
ALTER TABLE event_store.stored_events ENABLE ALWAYS TRIGGER append_only;
ALTER TABLE event_store.stored_streams ENABLE ALWAYS TRIGGER append_only;
