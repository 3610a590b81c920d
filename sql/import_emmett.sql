-- Importing tables of the shape that Emmett has from version 0.43.
CREATE EXTENSION event_store;
SET search_path = public, event_store;

CREATE TABLE emt_messages (
	stream_position bigint DEFAULT 1, global_position bigint, transaction_id xid8,
	created timestamptz DEFAULT now(), is_archived bool DEFAULT false, message_kind varchar(1) DEFAULT 'E',
	stream_id text, partition text DEFAULT 'emt:default', message_schema_version text DEFAULT '''2''',
	message_id text DEFAULT gen_random_uuid(), message_type text DEFAULT 'T', message_data jsonb DEFAULT '{}',
	message_metadata jsonb DEFAULT '{}');

-- Transactions and positions are drawn in different orders, and some rows commit after a run.
INSERT INTO emt_messages (global_position, transaction_id, stream_id)
SELECT p, t::text::xid8, 's-' || p FROM (VALUES (1, 101), (2, 100), (3, 102), (5, 105), (6, 103)) r (p, t);
CALL import_emmett('emt_messages', batch_size => 10);
INSERT INTO emt_messages (global_position, transaction_id, stream_id)
SELECT p, t::text::xid8, 's-' || p FROM (VALUES (4, 104), (7, 106), (8, 106)) r (p, t);
CALL import_emmett('emt_messages', batch_size => 2);
SELECT DISTINCT schema_version, metadata FROM events;

-- For each checkpoint, the cursor is before the first event that the consumer has yet to get.
SELECT global_position, transaction_id, imported_position('emmett', global_position),
	imported_cursor('emmett', global_position),
	(SELECT min(imported_position('emmett', later.global_position)) FROM emt_messages later
		WHERE (later.transaction_id, later.global_position) > (m.transaction_id, m.global_position)) AS first_due
FROM emt_messages m ORDER BY 1;

-- The schema version can be migrated to an integer, and an archived stream's name used again.
ALTER TABLE emt_messages ALTER message_schema_version DROP DEFAULT, ALTER message_schema_version TYPE int USING 2;
UPDATE emt_messages SET is_archived = true WHERE stream_id = 's-1';
INSERT INTO emt_messages (global_position, transaction_id, stream_id, message_schema_version)
VALUES (9, '107', 's-1', 3);
\set SHOW_CONTEXT never
CALL import_emmett('emt_messages');
SELECT version, schema_version, metadata FROM read_stream('s-1');

-- An import needs the right to append, which can be taken even from an admin.
CREATE ROLE regress_importer;
SELECT grant_access('regress_importer', 'admin');
GRANT SELECT ON emt_messages TO regress_importer;
REVOKE INSERT ON events FROM regress_importer;
SET ROLE regress_importer;
CALL import_emmett('emt_messages');
RESET ROLE;

DROP TABLE emt_messages;
DROP EXTENSION event_store;
DROP SCHEMA event_store;
DROP ROLE regress_importer;
