-- These tables have no foreign keys, because a restore loads them in any order.

CREATE SEQUENCE event_store.consumer_ids AS int;
SELECT pg_catalog.pg_extension_config_dump('event_store.consumer_ids', '');

CREATE TABLE event_store.consumers (
	id int CONSTRAINT consumers_by_id PRIMARY KEY,
	partitions int NOT NULL,
	start_after bigint NOT NULL,
	rebuild_through bigint,             -- set while a rebuild runs: how far it has to get
	rebuild_started_at timestamptz,
	erasures bigint NOT NULL,           -- how many have reached the events that it reads
	is_subscription bool NOT NULL,
	paused bool NOT NULL,
	name text COLLATE "C" NOT NULL,
	categories text[],                  -- all that it reads, followed ones included
	types text[],
	replaces int NOT NULL DEFAULT 0,    -- for a rebuild: the generation that serves meanwhile
	has_older_rows bool NOT NULL DEFAULT false, -- some were built under another filter or key function
	CONSTRAINT consumers_by_name UNIQUE (name, replaces)
);
SELECT pg_catalog.pg_extension_config_dump('event_store.consumers', '');

-- Keys are hashed to 256 slots, and slot s belongs to partition s % partitions.
CREATE TABLE event_store.checkpoints (
	consumer int,
	partition int,
	position bigint NOT NULL,
	event_count bigint NOT NULL,        -- read since the last rebuild began
	error_position bigint,
	failed bool NOT NULL,               -- an error without this is being retried
	sqlstate text,
	error text,
	error_key text COLLATE "C",
	ahead bigint[],                     -- after a change of partitions: each slot's own position
	CONSTRAINT checkpoints_by_consumer PRIMARY KEY (consumer, partition)
) WITH (fillfactor = 30);
SELECT pg_catalog.pg_extension_config_dump('event_store.checkpoints', '');

-- A key that its partition's checkpoint does not speak for. Its held events stay in the log.
CREATE TABLE event_store.parked_keys (
	consumer int,
	slot int NOT NULL,
	unkeyed_position bigint,            -- 0, or the event that no key could be found for
	resume_after bigint NOT NULL,       -- the key's own checkpoint
	position bigint,                    -- the event that failed; 0 or NULL if none has
	held_events bigint NOT NULL,
	failed_at timestamptz,
	attempts int NOT NULL,
	released bool NOT NULL,             -- these two are its state, as README.md describes
	staged bool NOT NULL,
	key text COLLATE "C",
	sqlstate text,
	error text,
	retry_at timestamptz,               -- set while a subscription's stream rests after a failure
	rest_partition int,                 -- the partition that will try it again
	rest_attempts int,                  -- those of its attempts that count towards max_attempts
	CONSTRAINT parked_keys_by_key PRIMARY KEY (consumer, key, unkeyed_position)
);
CREATE INDEX parked_keys_by_release ON event_store.parked_keys (consumer, released, slot, resume_after);
CREATE INDEX parked_keys_by_rest ON event_store.parked_keys (consumer, rest_partition, retry_at)
	WHERE retry_at IS NOT NULL;
CREATE INDEX parked_keys_by_position ON event_store.parked_keys (consumer, position, released);
SELECT pg_catalog.pg_extension_config_dump('event_store.parked_keys', '');

CREATE TABLE event_store.skips (
	consumer int,
	position bigint,
	skipped_at timestamptz NOT NULL,
	every_key bool NOT NULL,            -- the event had no key; its stream stands in
	key text COLLATE "C",
	skipped_by text NOT NULL,
	CONSTRAINT skips_by_position PRIMARY KEY (consumer, position, key)
);
CREATE INDEX skips_by_key ON event_store.skips (consumer, key);
SELECT pg_catalog.pg_extension_config_dump('event_store.skips', '');

-- A key whose row was built from events that have since been erased, until it has been rebuilt.
CREATE TABLE event_store.erased_keys (
	retry_at timestamptz,               -- set if the row could be neither rebuilt nor removed
	consumer int,
	row_removed bool NOT NULL,
	key text COLLATE "C",
	CONSTRAINT erased_keys_by_key PRIMARY KEY (consumer, key)
);
SELECT pg_catalog.pg_extension_config_dump('event_store.erased_keys', '');

-- Statistics would keep copies of error texts, which quote events, and of keys, which may too.
ALTER TABLE event_store.checkpoints ALTER error_key SET STATISTICS 0;
ALTER TABLE event_store.parked_keys ALTER key SET STATISTICS 0;
ALTER TABLE event_store.skips ALTER key SET STATISTICS 0;
ALTER TABLE event_store.erased_keys ALTER key SET STATISTICS 0;
ALTER TABLE event_store.checkpoints ALTER error SET STATISTICS 0;
ALTER TABLE event_store.parked_keys ALTER error SET STATISTICS 0;
