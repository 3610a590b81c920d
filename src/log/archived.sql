-- Where the archived events of each stream are: always its first versions, in runs. The log needs
-- the last run to know the version of a stream that has no live event; the archive does the rest.
-- A truncated stream's first run starts at its first remaining version, and may be empty.
CREATE TABLE event_store.archived_runs (
	stream_key bigint,
	first_version bigint,
	last_version bigint NOT NULL,
	last_recorded_at timestamptz NOT NULL,
	positions bytea NOT NULL,
	CONSTRAINT archived_runs_by_stream PRIMARY KEY (stream_key, first_version)
);
SELECT pg_catalog.pg_extension_config_dump('event_store.archived_runs', '');

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON event_store.archived_runs
	EXECUTE FUNCTION event_store.refuse_change();
ALTER TABLE event_store.archived_runs ENABLE ALWAYS TRIGGER append_only;
