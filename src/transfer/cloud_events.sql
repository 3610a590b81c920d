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

-- Only an admin may say when an event was recorded. For others, "time" is an attribute like any other.
CREATE FUNCTION event_store.from_cloud_event(e jsonb) RETURNS jsonb
	LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	attribute text;
	is_export constant bool := e ? 'esversion';
	is_admin constant bool := has_table_privilege('event_store.import_notes'::regclass, 'INSERT');
	kept jsonb;
	metadata jsonb;
	line jsonb := jsonb_build_object('type', e->'type', 'data', CASE
		WHEN e->'data_base64' <> 'null' THEN jsonb_build_object('$base64', e->'data_base64')
		WHEN is_export AND e->'eswrapped' = 'true' OR jsonb_typeof(e->'data'->'$base64') = 'string'
			AND e->'data' = jsonb_build_object('$base64', e->'data'->'$base64')
			THEN jsonb_build_object('$value', e->'data')
		ELSE event_store.wrap(e->'data') END);
BEGIN
	FOREACH attribute IN ARRAY '{specversion, id, source, type}'::text[] LOOP
		IF jsonb_typeof(e->attribute) IS DISTINCT FROM 'string' OR e->>attribute = '' THEN
			RAISE 'CloudEvent has no attribute "%"', attribute USING ERRCODE = 'invalid_parameter_value',
				HINT = 'Each needs specversion, id, source and type, as strings.';
		END IF;
	END LOOP;
	IF e->>'specversion' <> '1.0' THEN
		RAISE 'CloudEvent has specversion "%"', e->>'specversion'
			USING ERRCODE = 'invalid_parameter_value', HINT = 'Convert it to version 1.0.';
	END IF;
	IF e->'data' <> 'null' AND e->'data_base64' <> 'null' THEN
		RAISE 'CloudEvent has both data and data_base64'
			USING ERRCODE = 'invalid_parameter_value', HINT = 'Remove one of them.';
	END IF;
	FOREACH attribute IN ARRAY '{subject, time, data_base64}'::text[] LOOP
		IF jsonb_typeof(e->attribute) NOT IN ('string', 'null') THEN
			RAISE 'attribute "%" of a CloudEvent must be a string', attribute
				USING ERRCODE = 'invalid_parameter_value', HINT = 'Put it in quotes, or leave it out.';
		END IF;
	END LOOP;

	kept := e - '{type, data, data_base64}'::text[];
	IF NOT is_export THEN
		RETURN line || jsonb_build_object('stream', coalesce(nullif(e->>'subject', ''), e->>'source'),
			'id', coalesce(event_store.uuid_or_null(e->>'id'), event_store.derived_id(e->>'source', e->>'id')),
			'recorded_at', CASE WHEN is_admin THEN e->'time' END,
			'metadata', jsonb_build_object('cloudevent', kept));
	END IF;

	metadata := (e->>'esmetadata')::jsonb;
	IF NOT is_admin THEN
		metadata := jsonb_build_object('cloudevent', kept - '{esversion, esschemaversion, esmetadata, estags,
			eswrapped, esid, esstream, estime}'::text[]) || coalesce(metadata, '{}');
	END IF;
	RETURN line || jsonb_build_object('position', 0, -- which marks a line as exported
		'stream', coalesce(e->'esstream', e->'subject'), 'version', e->'esversion',
		'id', coalesce(e->'esid', e->'id'), 'schema_version', e->'esschemaversion',
		'recorded_at', CASE WHEN is_admin THEN coalesce(e->'estime', e->'time') END,
		'metadata', metadata, 'tags', (e->>'estags')::jsonb);
END $$;
COMMENT ON FUNCTION event_store.from_cloud_event IS 'a CloudEvent as a line for view json_lines';

CREATE FUNCTION event_store.cloud_event_id(identity jsonb, own uuid, derived uuid) RETURNS uuid
	LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'es_cloud_event_id';

INSERT INTO event_store.required_levels VALUES
	('read', 'EXECUTE', '{to_cloud_event, require}'),
	('write', 'EXECUTE', '{from_cloud_event, cloud_event_id}');
