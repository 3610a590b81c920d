-- The last event, or the last up to a position. Events can still appear between the head and it, as open appends commit.
SELECT event_store.head(), coalesce((
	SELECT position FROM event_store.events WHERE :'through'::bigint IS NULL OR position <= :'through'
	ORDER BY position DESC LIMIT 1
), 0) AS last
