-- One row, once anything has been archived or deleted. Whoever does either rewrites it.
CREATE TABLE event_store.archive_summary (
	event_count bigint NOT NULL,
	last_position bigint NOT NULL,      -- no archived event lies beyond
	category_count bigint NOT NULL,
	singleton bool CONSTRAINT archive_summary_singleton PRIMARY KEY
);
SELECT pg_catalog.pg_extension_config_dump('event_store.archive_summary', '');

CREATE TABLE event_store.archived_categories (
	first_position bigint NOT NULL,
	last_position bigint NOT NULL,
	lane int NOT NULL,
	category text COLLATE "C" CONSTRAINT archived_categories_by_name PRIMARY KEY
);
SELECT pg_catalog.pg_extension_config_dump('event_store.archived_categories', '');

-- The segments of one lane never overlap.
CREATE TABLE event_store.archived_segments (
	first_position bigint NOT NULL,
	last_position bigint,
	lane int,
	event_count int NOT NULL,
	plain_bytes int NOT NULL,           -- the events' size before compression
	body bytea NOT NULL,
	CONSTRAINT archived_segments_by_position PRIMARY KEY (lane, last_position)
) WITH (toast_tuple_target = 4080);     -- half a page, which most segments are made to fit
ALTER TABLE event_store.archived_segments ALTER body SET STORAGE EXTERNAL, ALTER body SET STATISTICS 0;
SELECT pg_catalog.pg_extension_config_dump('event_store.archived_segments', '');

-- The ids that callers gave, of the events that version 0.1.0 archived. A worker moves them to a list.
CREATE TABLE event_store.archived_ids (
	position bigint NOT NULL,
	id uuid CONSTRAINT archived_ids_by_id PRIMARY KEY
);
SELECT pg_catalog.pg_extension_config_dump('event_store.archived_ids', '');

DO $$
DECLARE
	name text;
BEGIN
	FOREACH name IN ARRAY
		ARRAY['archive_summary', 'archived_categories', 'archived_segments', 'archived_ids']
	LOOP
		EXECUTE format('CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE
			ON event_store.%I EXECUTE FUNCTION event_store.refuse_change()', name);
		EXECUTE format('ALTER TABLE event_store.%I ENABLE ALWAYS TRIGGER append_only', name);
	END LOOP;
END $$;

CREATE TABLE event_store.stored_archive_policies (
	category text COLLATE "C" PRIMARY KEY,
	older_than interval NOT NULL,
	position bigint NOT NULL DEFAULT 0, -- the category has no live event up to here
	archived_events bigint NOT NULL DEFAULT 0,
	last_archived_at timestamptz,
	rests_until timestamptz NOT NULL DEFAULT '-infinity'
);
SELECT pg_catalog.pg_extension_config_dump('event_store.stored_archive_policies', '');
