-- The projections for which state() can fold a stream of this category.
SELECT name FROM event_store.projections
WHERE reducer IS NOT NULL AND key IS NULL AND coalesce(cardinality(follows), 0) = 0
	AND (categories IS NULL OR :'category'::text = ANY (categories))
ORDER BY categories IS NULL, name
