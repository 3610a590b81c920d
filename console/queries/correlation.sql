-- The first event of a correlation lends it its id, and need not name it.
SELECT position, stream, type, id, recorded_at, left(metadata->>'causation_id', 100) AS causation_id
FROM (
	SELECT * FROM event_store.events WHERE id = :'first_id'::uuid
	UNION ALL
	(SELECT * FROM event_store.events
	WHERE metadata->>'correlation_id' = :'correlation'::text AND id IS DISTINCT FROM :'first_id'
		AND (:'from'::bigint IS NULL OR position BETWEEN :'from' AND :'to'::bigint)
	ORDER BY position LIMIT :'count'::int)
) related
ORDER BY position
