-- Random events and random conditions, for 086_finding_model.pl.
CREATE FUNCTION below(n bigint) RETURNS int LANGUAGE sql VOLATILE RETURN floor(random() * n);
CREATE FUNCTION pick(VARIADIC choices text[]) RETURNS text LANGUAGE sql VOLATILE
	RETURN choices[1 + below(cardinality(choices))];

-- Values that are common and rare, and that are equal as JSON or as text but not both.
CREATE FUNCTION some_json() RETURNS jsonb LANGUAGE sql VOLATILE RETURN CASE below(8)
	WHEN 0 THEN pick('1', '1.0', '1.50', '1.5', '"1.5"', '"1.50"', '"1"', '10', '-0.0', '0', 'true', '"true"',
		'null', '"null"', '""', '"é"', '{"a": 1}', '{"a": 1.0}', '"{\"a\": 1}"', '[]', '["x", 7]', '"[]"')
	WHEN 1 THEN '"common"'
	WHEN 2 THEN below(300)::text
	ELSE '"v' || below(300) || '"' END::jsonb;

CREATE FUNCTION some_category() RETURNS text LANGUAGE sql VOLATILE
	RETURN pick('a', 'a', 'a', 'b', 'b', 'ab', 'c' || below(20));
CREATE FUNCTION some_stream() RETURNS text LANGUAGE sql VOLATILE
	RETURN some_category() || '-' || pick('', '', '_', '%') || below(40);
CREATE FUNCTION some_type() RETURNS text LANGUAGE sql VOLATILE
	RETURN CASE WHEN below(200) = 0 THEN 'Rare' || below(3) ELSE 'T' || below(4) END;
CREATE FUNCTION some_tags() RETURNS text[] LANGUAGE sql VOLATILE
	RETURN ARRAY(SELECT pick('hot', 't' || below(5), 't' || below(200)) FROM generate_series(1, below(3)));
CREATE FUNCTION some_id() RETURNS uuid LANGUAGE sql VOLATILE RETURN md5(below(6000)::text)::uuid;
CREATE FUNCTION some_time() RETURNS timestamptz LANGUAGE sql VOLATILE
	RETURN timestamptz '2020-01-01' + below(4000) * interval '1 hour' + below(3) * interval '400 us';

CREATE SEQUENCE serial_number;

-- Streams that are deleted later have names of their own, so that appends never meet one.
CREATE FUNCTION append_some(how_many int, suffix text = '') RETURNS void LANGUAGE sql AS $$
	INSERT INTO events (stream, type, data, metadata, tags, id, schema_version)
	SELECT some_stream() || suffix, some_type(),
		jsonb_build_object('k', some_json(), 'old', some_json(), 'who', 'person' || below(10),
			'in', pick(jsonb_build_object('k', some_json())::text, jsonb_build_array(0, some_json())::text, '7')::jsonb),
		CASE WHEN below(2) = 0 THEN jsonb_build_object('m', some_json()) END, nullif(some_tags(), '{}'),
		CASE WHEN below(2) = 0 THEN md5(nextval('serial_number')::text)::uuid END, 1
	FROM generate_series(1, how_many)
$$;

-- Times that rise within each stream, and not with positions.
CREATE FUNCTION import_some(how_many int, suffix text) RETURNS void LANGUAGE sql AS $$
	INSERT INTO events (stream, type, data, recorded_at, schema_version)
	SELECT some_stream() || suffix, some_type(), jsonb_build_object('k', some_json(), 'who', 'person0'),
		some_time(), 1
	FROM generate_series(1, how_many) ORDER BY 1, 4
$$;

CREATE FUNCTION move_old(data jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE
	RETURN data || jsonb_build_object('k', data->'old');

CREATE FUNCTION some_condition() RETURNS text LANGUAGE sql VOLATILE RETURN pick(
	format('%s = %L', pick('data->>''k''', 'data#>>''{in,k}''', 'data->''in''->>''k''', 'data#>>''{in,-1}''',
		'data->''in''->>''-1''', 'metadata->>''m''', 'data->''k''#>>''{}'''), some_json() #>> '{}'),
	format('%L = %s', some_json(), pick('data->''k''', 'data#>''{in,k}''', 'metadata->''m''')),
	format('data->>''k'' IN (%L, %L, NULL)', some_json() #>> '{}', some_json() #>> '{}'),
	format('data->''k'' = ANY (%L)', ARRAY[some_json(), some_json()]),
	format('data->>''k'' IN (SELECT unnest(%L::text[]))', ARRAY[some_json() #>> '{}', some_json() #>> '{}']),
	format('type = %L', some_type()),
	format('type IN (''Rare%s'', %L)', below(4), some_type()),
	format('type = %L AND data->''in''->>''k'' = %L', some_type(), some_json() #>> '{}'),
	format('category(stream) = %L AND metadata->>''m'' = %L', some_category(), some_json() #>> '{}'),
	format('category(stream) IN (%L, %L)', some_category(), some_category()),
	format('id IN (%L, %L)', some_id(), some_id()),
	format('recorded_at %s %L::%s', pick('<', '<=', '>=', '>'), some_time(), pick('timestamptz', 'timestamp', 'date')),
	(SELECT format('recorded_at BETWEEN %L AND %L', t, t + below(3) ^ 6 * interval '1 hour') FROM some_time() t),
	format('tags %s %L', pick('@>', '&&'), some_tags()),
	format('%L = ANY (tags)', 't' || below(200)),
	format('stream LIKE %L', left(some_stream(), below(6)) || pick('%', '%', '\_%', '_%', '%1')),
	format('starts_with(stream, %L)', left(some_stream(), below(6))),
	format('position %s %s', pick('<', '>'), below(8000)),
	format('version > %s', below(5)));

CREATE FUNCTION some_queries(how_many int) RETURNS text[] LANGUAGE sql VOLATILE RETURN ARRAY(
	SELECT format('WHERE %s ORDER BY position %s LIMIT %s',
		(SELECT string_agg(some_condition(), ' AND ') FROM generate_series(0, below(5) / 3 + 0 * n)),
		pick('ASC', 'DESC'), pick('ALL', 'ALL', '5'))
	FROM generate_series(1, how_many) n);

-- How many of the queries found something, and then those that differ from a filter of all events.
CREATE FUNCTION check_queries(queries text[]) RETURNS TABLE (answered int, wrong text[])
	LANGUAGE plpgsql STABLE AS $$
DECLARE
	everything events[] := ARRAY(SELECT e FROM events e);
	query text;
	narrowed bigint[];
	plain bigint[];
BEGIN
	answered := 0;
	FOREACH query IN ARRAY queries LOOP
		EXECUTE format('SELECT ARRAY(SELECT position FROM events %s), ARRAY(SELECT position FROM unnest($1) %1$s)', query)
			INTO narrowed, plain USING everything;
		answered := answered + (plain <> '{}')::int;
		IF narrowed <> plain THEN
			wrong := wrong || query;
		END IF;
	END LOOP;
	RETURN NEXT;
END $$;
