-- No event up to the position was recorded later than the time.
CREATE TABLE event_store.time_marks (
	latest_time timestamptz,
	position bigint,
	PRIMARY KEY (latest_time, position)
);
SELECT pg_catalog.pg_extension_config_dump('event_store.time_marks', '');
