-- The name so many streams ahead, if there is one. It bounds a step of a search that no index serves.
SELECT stream FROM event_store.streams
WHERE (:'after'::text IS NULL OR stream > :'after')
	AND (:'prefix'::text IS NULL OR stream ^@ :'prefix')
	AND (:'category'::text IS NULL OR stream >= :'category' AND stream < :'category' || '.')
ORDER BY stream OFFSET :'distance'::int LIMIT 1
