-- For projections with a key function or follows: each stream that has fed a key.
CREATE TABLE event_store.key_sources (
	consumer int,
	outdated bool NOT NULL,             -- a replay has begun, and not come across it yet
	key text COLLATE "C",
	stream text COLLATE "C",
	CONSTRAINT key_sources_by_key PRIMARY KEY (consumer, key, stream)
);
CREATE INDEX key_sources_by_stream ON event_store.key_sources (stream, consumer);
ALTER TABLE event_store.key_sources ALTER key SET STATISTICS 0;
SELECT pg_catalog.pg_extension_config_dump('event_store.key_sources', '');
