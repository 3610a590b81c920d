-- In the order of an index. Sorting by time alone would read every timer.
SELECT stream, name, due_at, type, unless, attempts, left(error, 2000) AS error,
	CASE WHEN event_store.printed_size(data) <= 200000 THEN left(data::text, 200) END AS data,
	event_store.printed_size(data) AS bytes
FROM (
	SELECT * FROM event_store.timers
	WHERE (:'prefix'::text IS NULL OR stream ^@ :'prefix')
		AND (:'stream'::text IS NULL OR stream = :'stream')
		AND (:'failing'::bool IS NOT TRUE OR error IS NOT NULL)
		AND (:'after'::text IS NULL OR
			(stream, due_at, name) > (:'after', :'after_due'::timestamptz, :'after_name'::text))
	ORDER BY stream, due_at, name LIMIT :'count'::int
) page
ORDER BY stream, due_at, name
