-- A unique index on events, or a publication of their deletes, excludes archiving, whichever comes first.
CREATE EXTENSION event_store;
SET search_path = event_store, public;
SET client_min_messages = error;
\pset format unaligned
\pset tuples_only on
SELECT append('a-' || n, 'T', jsonb_build_object('n', n)) FROM generate_series(1, 3) n;

-- Runs the commands, and undoes them.
CREATE FUNCTION pg_temp.try(commands text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE commands;
	RAISE SQLSTATE '00001' USING MESSAGE = 'accepted';
EXCEPTION WHEN OTHERS THEN
	RETURN concat_ws(' ', nullif(SQLSTATE, '00001'), SQLERRM);
END $$;
CREATE TEMPORARY TABLE unique_indexes AS SELECT unnest(ARRAY[
	$$CREATE UNIQUE INDEX ON stored_events ((data->>'n'));$$,
	'ALTER TABLE stored_events ADD CONSTRAINT once UNIQUE (data);',
	'ALTER TABLE stored_events ADD CONSTRAINT apart EXCLUDE (data WITH =);',
	'CREATE UNIQUE INDEX ON stored_tags (tag);']) AS addition;
CREATE TEMPORARY TABLE ways_to_archive AS SELECT unnest(ARRAY[
	$$SELECT archive(streams => '{a-1}');$$, $$SELECT set_archive_policy('a', '1 year');$$]) AS archiving;

SELECT pg_temp.try(addition || archiving), count(*) FROM unique_indexes, ways_to_archive GROUP BY 1;
SELECT pg_temp.try(archiving || addition), count(*) FROM unique_indexes, ways_to_archive GROUP BY 1;

-- Other indexes do not, and streams are never archived.
SELECT pg_temp.try(addition || archiving), pg_temp.try(archiving || addition), count(*)
FROM ways_to_archive, unnest(ARRAY[
	'CREATE INDEX ON stored_events (type);', 'CREATE UNIQUE INDEX ON stored_streams (lower(name));']) addition
GROUP BY 1, 2;

-- A publication must leave deletes out, or have the archive too.
SELECT pg_temp.try('CREATE PUBLICATION p ' || rest || $$; SELECT archive(streams => '{a-1}')$$) FROM unnest(ARRAY[
	'FOR TABLE stored_events',
	'; ALTER PUBLICATION p ADD TABLE stored_events',
	$$FOR TABLE stored_events WITH (publish = 'insert'); ALTER PUBLICATION p SET (publish = 'insert, delete')$$,
	'FOR TABLE stored_events, archived_segments; ALTER PUBLICATION p DROP TABLE archived_segments',
	$$FOR TABLE stored_events WITH (publish = 'insert')$$,
	'FOR TABLES IN SCHEMA event_store',
	'FOR ALL TABLES']) rest;

-- One that an older version let through stops archiving.
SELECT pg_temp.try('SET LOCAL allow_system_table_mods = on; CREATE PUBLICATION p FOR TABLE stored_events;' || archiving)
FROM ways_to_archive;

-- Sizes cover every table. A worker may add a page at any time, so they are summed before and after.
CREATE TEMPORARY VIEW all_tables AS SELECT sum(pg_total_relation_size(oid)) AS bytes FROM pg_class
WHERE relnamespace = 'event_store'::regnamespace AND relkind = 'r';
SELECT archive(streams => '{a-1}');
SELECT bytes AS before FROM all_tables \gset
SELECT live_bytes + archived_bytes AS reported FROM stats \gset
SELECT :reported BETWEEN :before AND bytes FROM all_tables;

DROP VIEW all_tables;
DROP EXTENSION event_store;
DROP SCHEMA event_store;
