-- See README.md. A list has a row from its first block on.
CREATE TABLE event_store.position_lists (
	position bigint NOT NULL,           -- it has every event up to here that belongs in it
	bytes bigint NOT NULL,
	list int CONSTRAINT position_lists_by_list PRIMARY KEY,
	encoding int NOT NULL,              -- that of the text which its keys are hashes of
	last_block int NOT NULL,
	blocks bytea NOT NULL
);
SELECT pg_catalog.pg_extension_config_dump('event_store.position_lists', '');

-- The entries of the lists that workers build.
CREATE TABLE event_store.list_chunks (
	list int,
	block int,
	last_key bigint,
	last_position bigint,
	entries bytea NOT NULL,
	CONSTRAINT list_chunks_in_order PRIMARY KEY (list, block, last_key, last_position)
) WITH (autovacuum_vacuum_scale_factor = 0.05);
SELECT pg_catalog.pg_extension_config_dump('event_store.list_chunks', '');

-- The same for the lists that archiving builds, which are part of the archive.
CREATE TABLE event_store.archived_chunks (
	LIKE event_store.list_chunks,
	CONSTRAINT archived_chunks_in_order PRIMARY KEY (list, block, last_key, last_position)
) WITH (autovacuum_vacuum_scale_factor = 0.05);
SELECT pg_catalog.pg_extension_config_dump('event_store.archived_chunks', '');

DO $$
DECLARE
	name text;
BEGIN
	FOREACH name IN ARRAY ARRAY['position_lists', 'list_chunks', 'archived_chunks'] LOOP
		EXECUTE format('CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE
			ON event_store.%I EXECUTE FUNCTION event_store.refuse_change()', name);
		EXECUTE format('ALTER TABLE event_store.%I ENABLE ALWAYS TRIGGER append_only', name);
	END LOOP;

	-- Entries do not compress, and statistics would keep the hashes of deleted values.
	FOREACH name IN ARRAY ARRAY['list_chunks', 'archived_chunks'] LOOP
		EXECUTE format('ALTER TABLE event_store.%I ALTER entries SET STORAGE PLAIN,
			ALTER entries SET STATISTICS 0, ALTER last_key SET STATISTICS 0', name);
	END LOOP;
END $$;

-- What create_index has defined.
CREATE TABLE event_store.stored_indexes (
	list int NOT NULL,
	name text COLLATE "C" CONSTRAINT stored_indexes_by_name PRIMARY KEY,
	path text[] NOT NULL,               -- data or metadata, and then keys
	categories text[],
	types text[]
);
SELECT pg_catalog.pg_extension_config_dump('event_store.stored_indexes', '');
