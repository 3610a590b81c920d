-- What CloudEvents has no attribute for goes into extension attributes that start with "es". The
-- attributes of an event from elsewhere are kept in its metadata, and come back when it is exported.
CREATE FUNCTION event_store.to_cloud_event(e event_store.event, source text = '/event_store')
	RETURNS jsonb LANGUAGE plpgsql STABLE PARALLEL SAFE
	SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' AS $$
DECLARE
	payload jsonb := event_store.unwrap(e.data);
	is_binary bool := e.data = jsonb_build_object('$base64', e.data->>'$base64') AND e.data->'$base64' <> 'null';
	kept jsonb := e.metadata->'cloudevent';
	attributes jsonb := jsonb_build_object('specversion', '1.0', 'source', event_store.require(source, 'source'),
		'id', e.id, 'subject', e.stream, 'time', e.recorded_at,
		'datacontenttype', CASE WHEN is_binary THEN 'application/octet-stream' ELSE 'application/json' END);
BEGIN
	IF kept ?& '{id, source}' AND jsonb_typeof(kept) = 'object' THEN
		-- Version 0.1.0 kept neither specversion nor time, which it made the event's own.
		attributes := CASE WHEN kept ? 'specversion' THEN '{}' ELSE jsonb_build_object('time', e.recorded_at) END
			|| kept - '{data, data_base64, esmetadata, estags, eswrapped}'::text[]
			|| jsonb_build_object('specversion', '1.0', 'esid', e.id, 'esstream', e.stream, 'estime', e.recorded_at);
	END IF;

	RETURN attributes || jsonb_strip_nulls(jsonb_build_object('type', e.type,
			'esversion', e.version::text, 'esschemaversion', e.schema_version,
			'esmetadata', e.metadata::text, 'estags', to_jsonb(e.tags)::text))
		|| CASE
			WHEN payload IS NULL THEN '{}'
			WHEN is_binary THEN jsonb_build_object('data_base64', e.data->'$base64')
			WHEN event_store.wrap(payload) = e.data THEN jsonb_build_object('data', payload)
			ELSE jsonb_build_object('data', payload, 'eswrapped', true) END;
END $$;
COMMENT ON FUNCTION event_store.to_cloud_event IS 'an event in the JSON format of CloudEvents 1.0';

CREATE FUNCTION event_store.from_cloud_event(e jsonb) RETURNS jsonb
	LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'es_from_cloud_event';
COMMENT ON FUNCTION event_store.from_cloud_event IS 'a CloudEvent as a line for view json_lines';

INSERT INTO event_store.required_levels VALUES
	('read', 'EXECUTE', '{to_cloud_event, require}'),
	('write', 'EXECUTE', '{from_cloud_event}');
