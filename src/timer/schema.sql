CREATE TABLE event_store.stored_timers (
	due_at timestamptz NOT NULL,
	wake_at timestamptz,                -- set on its stream's first timer only; see README.md
	failing_since timestamptz,
	since_version bigint NOT NULL,
	schema_version int NOT NULL,
	attempts int NOT NULL,
	has_erased_values bool NOT NULL,
	stream text COLLATE "C",
	name text COLLATE "C",
	type text NOT NULL,
	data jsonb NOT NULL,
	metadata jsonb,
	tags text[],
	unless text[],
	error text,
	CONSTRAINT stored_timers_by_name PRIMARY KEY (stream, name)
) WITH (
	-- Until they are vacuumed, fired timers lie at the head of the workers' queue.
	autovacuum_vacuum_scale_factor = 0.01
);
CREATE INDEX stored_timers_in_order ON event_store.stored_timers (stream, due_at, name);
CREATE INDEX stored_timers_by_wake ON event_store.stored_timers (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX stored_timers_failing ON event_store.stored_timers (failing_since)
	WHERE failing_since IS NOT NULL;
SELECT pg_catalog.pg_extension_config_dump('event_store.stored_timers', '');

-- Statistics would keep copies of events' contents.
ALTER TABLE event_store.stored_timers
	ALTER data SET STATISTICS 0, ALTER metadata SET STATISTICS 0, ALTER tags SET STATISTICS 0,
	ALTER error SET STATISTICS 0;
