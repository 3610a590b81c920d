-- These views have no rows. They are where COPY puts those of a file.
CREATE VIEW event_store.csv_rows (
	position, stream, version, type, data, metadata, id, recorded_at, schema_version, tags) AS
SELECT t, t::event_store.file_text, t, t, t, t, t, t, t, t FROM (SELECT '') nothing (t) WHERE false;
COMMENT ON VIEW event_store.csv_rows IS 'COPY a CSV file into this to append its events';

CREATE VIEW event_store.json_lines AS SELECT ''::event_store.file_text AS line WHERE false;
COMMENT ON VIEW event_store.json_lines IS 'COPY a JSON Lines file into this to append its events';

CREATE VIEW event_store.cloud_events AS SELECT ''::event_store.file_text AS line WHERE false;
COMMENT ON VIEW event_store.cloud_events IS 'COPY or INSERT CloudEvents in JSON into this to append them';

CREATE FUNCTION event_store.append_csv_row() RETURNS trigger
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_append_csv_row';
CREATE TRIGGER append INSTEAD OF INSERT ON event_store.csv_rows
	FOR EACH ROW EXECUTE FUNCTION event_store.append_csv_row();

CREATE FUNCTION event_store.append_json_line() RETURNS trigger
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_append_json_line';
CREATE TRIGGER append INSTEAD OF INSERT ON event_store.json_lines
	FOR EACH ROW EXECUTE FUNCTION event_store.append_json_line();

CREATE FUNCTION event_store.append_cloud_events() RETURNS trigger
	LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	document text := ltrim(NEW.line, E' \t\r\n'
		|| CASE getdatabaseencoding() WHEN 'UTF8' THEN chr(65279) ELSE '' END);
	e jsonb;
	converted jsonb;
	own uuid;
	chosen uuid;
	tried uuid;
BEGIN
	IF coalesce(document, '') = '' THEN
		RETURN NULL;
	END IF;
	FOR e IN SELECT jsonb_array_elements('[]' || document::jsonb) LOOP -- one event, or a batch
		-- The append would refuse it too, but only once it had been printed.
		IF event_store.printed_size(e) > 2 ^ 29 THEN
			RAISE 'CloudEvent is too large: % bytes in print', event_store.printed_size(e)
				USING ERRCODE = 'program_limit_exceeded', HINT = 'Put very long numbers in strings.';
		END IF;
		converted := event_store.from_cloud_event(e);
		own := CASE WHEN NOT e ? 'esversion' THEN event_store.uuid_or_null(e->>'id') END;

		-- If another source takes the UUID while we wait for the stream, our append passes for a retry
		-- of that one. So the id is chosen again afterwards.
		tried := NULL;
		FOR attempt IN 1 .. 2 LOOP
			chosen := CASE WHEN own IS NULL THEN (converted->>'id')::uuid
				ELSE event_store.cloud_event_id(jsonb_build_object('source', e->'source', 'id', e->'id'),
					own, event_store.derived_id(e->>'source', e->>'id')) END;
			EXIT WHEN chosen = tried;
			INSERT INTO event_store.json_lines VALUES ((converted || jsonb_build_object('id', chosen))::text);
			tried := chosen;
		END LOOP;
	END LOOP;
	RETURN NEW;
END $$;
CREATE TRIGGER append INSTEAD OF INSERT ON event_store.cloud_events
	FOR EACH ROW EXECUTE FUNCTION event_store.append_cloud_events();

INSERT INTO event_store.required_levels VALUES
	('write', 'SELECT', '{csv_rows, json_lines, cloud_events}'),
	('write', 'INSERT', '{csv_rows, json_lines, cloud_events}');
