-- See obstacles.c. A publication that has the segments too copies the whole store, and is sound.
CREATE VIEW event_store.archive_obstacles AS
SELECT false AS is_publication,
	format('Index %s would not hold for archived events.', i.indexrelid::regclass) AS problem,
	'Drop the index, and keep a value unique with a tag and append_if, or in an inline projection.' AS advice
FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class c ON c.oid = i.indexrelid
JOIN pg_catalog.pg_class t ON t.oid = i.indrelid
WHERE t.relnamespace = 'event_store'::regnamespace AND t.relname IN ('stored_events', 'stored_tags')
	AND (i.indisunique OR i.indisexclusion) AND i.indisready
	AND c.relname !~ '^stored_events_by_(position|stream|given_id)(_cc(new|old)[0-9]*)?$'
UNION ALL
SELECT true, format('Publication %I would send archived events to its subscribers as deletes.', p.pubname),
	'Publish stored_events WITH (publish = ''insert''), or publish all of the store''s tables.'
FROM pg_catalog.pg_publication p JOIN pg_catalog.pg_publication_rel r ON r.prpubid = p.oid
WHERE p.pubdelete AND r.prrelid = 'event_store.stored_events'::regclass AND NOT EXISTS (
	SELECT FROM pg_catalog.pg_publication_tables t
	WHERE (t.pubname, t.schemaname, t.tablename) = (p.pubname, 'event_store', 'archived_segments'));
