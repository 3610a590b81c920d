-- How often forget has erased something in each stream. See save_snapshot.
CREATE TABLE event_store.erasure_counts (
	erasures bigint NOT NULL,
	stream text COLLATE "C" CONSTRAINT erasure_counts_by_stream PRIMARY KEY
);
SELECT pg_catalog.pg_extension_config_dump('event_store.erasure_counts', '');

CREATE FUNCTION event_store.stream_erasures(stream text) RETURNS bigint
	LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'es_stream_erasures';
COMMENT ON FUNCTION event_store.stream_erasures IS
	'how often forget has changed a stream; read it before the events, and give it to save_snapshot';

INSERT INTO event_store.required_levels VALUES ('read', 'EXECUTE', '{stream_erasures}');
