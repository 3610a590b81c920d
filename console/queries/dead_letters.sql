-- The view fetches an event for each row, so the limit comes before the sort.
SELECT * FROM (
	SELECT consumer, key, position, type, attempts, sqlstate, left(error, 2000) AS error,
		failed_at, held_events
	FROM event_store.dead_letters
	WHERE (:'name'::text IS NULL OR consumer = :'name') AND (:'key'::text IS NULL OR key ^@ :'key')
	LIMIT :'count'::int
) letters
ORDER BY consumer, position, key
