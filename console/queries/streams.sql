SELECT stream, category, tenant, version, created_at, status
FROM event_store.streams
WHERE (:'after'::text IS NULL OR stream > :'after')
	AND (:'through'::text IS NULL OR stream <= :'through')
	AND (:'prefix'::text IS NULL OR stream ^@ :'prefix')
	AND (:'tenant'::text IS NULL OR tenant = :'tenant')
	-- The range is for the index. A full stop is the character after the hyphen.
	AND (:'category'::text IS NULL OR
		stream >= :'category' AND stream < :'category' || '.' AND category = :'category')
ORDER BY stream LIMIT :'count'::int
