-- An import from Emmett, whose two transactions drew their positions the other way round.
CREATE TABLE emmett_source AS
SELECT n AS global_position, (10 - n)::text::xid8 AS transaction_id, 'emmett-' || n AS stream_id,
	1 AS stream_position, 'Met' AS message_type, jsonb '{}' AS message_data, jsonb '{}' AS message_metadata,
	false AS is_archived, 1 AS message_schema_version, md5('emmett' || n)::uuid::text AS message_id,
	timestamptz '2020-01-01 00:00Z' AS created, 'E' AS message_kind, 'emt:default' AS partition
FROM generate_series(1, 2) n;
CALL import_emmett('emmett_source');
