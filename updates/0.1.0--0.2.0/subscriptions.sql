ALTER TABLE event_store.parked_keys
	ADD COLUMN retry_at timestamptz, ADD COLUMN rest_partition int, ADD COLUMN rest_attempts int;

ALTER TABLE event_store.subscription_definitions ADD COLUMN revision int NOT NULL DEFAULT 1;
ALTER TABLE event_store.partition_leases ADD COLUMN old_categories text[], ADD COLUMN old_types text[];
DROP FUNCTION event_store.create_subscription(text, text[], text[], int, bigint, int, text);
