CREATE FUNCTION event_store.name_key(name text) RETURNS bigint
	LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'es_name_key';

-- One row for each tag of each live event. Those of archived events are in a position list.
CREATE TABLE event_store.stored_tags (
	position bigint NOT NULL,
	row_hint tid NOT NULL,              -- where the event was first stored; never trusted
	tag text NOT NULL,
	type text NOT NULL
) WITH (
	autovacuum_freeze_min_age = 0,
	autovacuum_vacuum_insert_threshold = 100000,
	autovacuum_vacuum_insert_scale_factor = 0.01
);
-- Hashes depend on the platform and the encoding, so only the index has them: a restore rebuilds it.
CREATE INDEX stored_tags_by_tag ON event_store.stored_tags
	(event_store.name_key(tag), position, ((event_store.name_key(type) >> 48)::smallint))
	INCLUDE (row_hint) WITH (deduplicate_items = off);
ALTER TABLE event_store.stored_tags REPLICA IDENTITY FULL;
SELECT pg_catalog.pg_extension_config_dump('event_store.stored_tags', '');

-- Rows that were archived slow down queries until they are vacuumed.
ALTER TABLE event_store.stored_tags SET (autovacuum_vacuum_scale_factor = 0.02);

-- Statistics would keep copies of the tags of deleted events.
ALTER TABLE event_store.stored_tags ALTER tag SET STATISTICS 0;
ALTER INDEX event_store.stored_tags_by_tag ALTER 1 SET STATISTICS 0;
ALTER TABLE event_store.stored_events ALTER tags SET STATISTICS 0;

-- Uncommitted events are matched by type, and their TOAST rows can vanish as soon as they abort.
ALTER TABLE event_store.stored_events ALTER stream SET STORAGE MAIN, ALTER type SET STORAGE MAIN;

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON event_store.stored_tags
	EXECUTE FUNCTION event_store.refuse_change();
ALTER TABLE event_store.stored_tags ENABLE ALWAYS TRIGGER append_only;

-- Version 0.1.0's index by type, which its dumps load. Nothing reads it, and a worker empties it.
CREATE TABLE event_store.type_blocks (
	last_position bigint,
	type text COLLATE "C",
	gaps bigint[] NOT NULL,
	CONSTRAINT type_blocks_by_type PRIMARY KEY (type, last_position)
);
SELECT pg_catalog.pg_extension_config_dump('event_store.type_blocks', '');
