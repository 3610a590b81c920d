-- The planner knows the parameters, and drops the conditions of those that are null.
-- Printing a huge value takes long, however little of it is kept, so a list gives only its size.
SELECT position, stream, version, type, recorded_at, bytes,
	CASE WHEN bytes <= 200000 THEN left(data::text, 200) END AS data
FROM (
	SELECT * FROM event_store.events
	WHERE position > :'after'::bigint AND position <= :'through'::bigint
		AND (:'category'::text IS NULL OR event_store.category(stream) = :'category')
		AND (:'tenant'::text IS NULL OR event_store.tenant(stream) = :'tenant')
		AND (:'type'::text IS NULL OR type = :'type')
		AND (:'tag'::text IS NULL OR tags @> ARRAY[:'tag'])
		AND (:'since'::timestamptz IS NULL OR recorded_at >= :'since')
		AND (:'until'::timestamptz IS NULL OR recorded_at <= :'until')
		AND (:'data_path'::text IS NULL OR data #>> string_to_array(:'data_path', '.') = :'value'::text)
		AND (:'metadata_path'::text IS NULL OR metadata #>> string_to_array(:'metadata_path', '.') = :'value')
		AND (:'index_categories'::text[] IS NULL OR event_store.category(stream) = ANY (:'index_categories'))
		AND (:'index_types'::text[] IS NULL OR type = ANY (:'index_types'))
	ORDER BY position DESC LIMIT :'count'::int
) page, event_store.printed_size(data) bytes
ORDER BY position DESC
