-- The events that have had values replaced by nulls.
CREATE TABLE event_store.redacted_events (
	position bigint CONSTRAINT redacted_events_by_position PRIMARY KEY,
	content_digest bytea NOT NULL,      -- as it was written, which is what seals go on using
	fields text[] NOT NULL
);
SELECT pg_catalog.pg_extension_config_dump('event_store.redacted_events', '');

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON event_store.redacted_events
	EXECUTE FUNCTION event_store.refuse_change();
ALTER TABLE event_store.redacted_events ENABLE ALWAYS TRIGGER append_only;
