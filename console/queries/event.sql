SELECT position, stream, version, type, id, recorded_at, schema_version, tags,
	left(metadata->>'causation_id', 200) AS causation_id, left(metadata->>'correlation_id', 2001) AS correlation_id,
	left(data_text, coalesce(:'length'::int, length(data_text))) AS data,
	length(data_text) AS data_length,
	left(metadata_text, coalesce(:'length', length(metadata_text))) AS metadata,
	length(metadata_text) AS metadata_length
FROM (
	SELECT *, data::text AS data_text, metadata::text AS metadata_text FROM event_store.events
	WHERE CASE WHEN :'id'::uuid IS NULL THEN position = :'position'::bigint ELSE id = :'id' END
	LIMIT 1
) event
