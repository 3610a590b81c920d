CREATE TABLE event_store.subscription_definitions (
	consumer int PRIMARY KEY,
	max_attempts int NOT NULL,
	notify_channel text,
	revision int NOT NULL DEFAULT 1
);
SELECT pg_catalog.pg_extension_config_dump('event_store.subscription_definitions', '');

-- One row for each partition that has ever been leased. No index covers a column that changes, so
-- updates stay within their page, which pruning keeps clear without a vacuum.
CREATE TABLE event_store.partition_leases (
	consumer int,
	partition int,
	busy_until timestamptz,             -- the end of the lease
	leased_at timestamptz,
	last_position bigint NOT NULL,      -- of the receipt's events
	erasures bigint NOT NULL,           -- the consumer's, when they were received
	event_count int NOT NULL,           -- of those that are not acknowledged yet
	batch_limit int NOT NULL,           -- 0, or the size that batches have been narrowed to
	pid int NOT NULL,
	receipt uuid,
	role text,
	application_name text,
	key text COLLATE "C",               -- the stream that the latest batch was for alone, if any
	failures bigint[],                  -- for each failed attempt, the last position it counts against
	old_categories text[],              -- if the filter has changed since the receipt: what it was,
	old_types text[],                   -- with an empty array for all
	CONSTRAINT partition_leases_by_consumer PRIMARY KEY (consumer, partition)
) WITH (fillfactor = 30);

-- The consumers of the original hold nothing in a restored copy.
SELECT pg_catalog.pg_extension_config_dump('event_store.partition_leases', 'WHERE false');

CREATE TYPE event_store.delivery AS (
	receipt uuid, attempt int, position bigint, stream text, version bigint, type text, data jsonb,
	metadata jsonb, id uuid, recorded_at timestamptz, schema_version int, tags text[]
);
COMMENT ON TYPE event_store.delivery IS 'an event as receive returns it; casts to event';
