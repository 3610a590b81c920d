-- One probe of the index for each category. A full stop is the character after the hyphen.
WITH RECURSIVE firsts AS (
	(SELECT stream, category FROM event_store.streams ORDER BY stream LIMIT 1)
	UNION ALL
	SELECT next.* FROM firsts f, LATERAL (
		SELECT stream, category FROM event_store.streams
		WHERE stream >= CASE WHEN f.stream = f.category THEN f.stream || chr(1) ELSE f.category || '.' END
		ORDER BY stream LIMIT 1
	) next
)
SELECT DISTINCT category FROM (SELECT category FROM firsts LIMIT 100) found ORDER BY category
