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
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_append_cloud_events';
CREATE TRIGGER append INSTEAD OF INSERT ON event_store.cloud_events
	FOR EACH ROW EXECUTE FUNCTION event_store.append_cloud_events();

INSERT INTO event_store.required_levels VALUES
	('write', 'SELECT', '{csv_rows, json_lines, cloud_events}'),
	('write', 'INSERT', '{csv_rows, json_lines, cloud_events}');
