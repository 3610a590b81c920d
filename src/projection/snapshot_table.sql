-- A stream's state under a projection's reducer, at a version.
CREATE TABLE event_store.projection_snapshots (
	version bigint,
	recorded_at timestamptz NOT NULL,   -- the latest among the events that it has had
	series timestamptz NOT NULL,
	spare_bytes bigint NOT NULL,        -- what the events weigh, less the snapshots kept for good
	unclaimed_bytes bigint NOT NULL,    -- the events since the last of those; 0 if this is one
	skip_count int NOT NULL,            -- the stream's skips at the time; another one voids it
	consumer int,
	stream text COLLATE "C",
	state text,                         -- the row, as a record literal; NULL if there is none
	CONSTRAINT projection_snapshots_by_version PRIMARY KEY (consumer, stream, version)
);
CREATE INDEX projection_snapshots_by_time
	ON event_store.projection_snapshots (consumer, stream, recorded_at, version);
ALTER TABLE event_store.projection_snapshots ALTER state SET STATISTICS 0;
SELECT pg_catalog.pg_extension_config_dump('event_store.projection_snapshots', '');

-- Only the snapshots of a projection's current series count.
CREATE TABLE event_store.snapshot_series (
	started_at timestamptz NOT NULL,
	position bigint NOT NULL,           -- how far the log has been searched for streams that are due
	fingerprint bigint NOT NULL,        -- of all that a state depends on, besides its events
	consumer int CONSTRAINT snapshot_series_by_consumer PRIMARY KEY
) WITH (fillfactor = 30);
SELECT pg_catalog.pg_extension_config_dump('event_store.snapshot_series', '');

-- Streams that are due although the search has passed them.
CREATE TABLE event_store.snapshot_requests (
	consumer int,
	stream text COLLATE "C",
	PRIMARY KEY (consumer, stream)
);
SELECT pg_catalog.pg_extension_config_dump('event_store.snapshot_requests', '');
