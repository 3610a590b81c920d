-- Importing tables of Marten's shape, and what all importers share.
CREATE EXTENSION event_store;
CREATE SCHEMA marten;
SET search_path = event_store, marten;
SET timezone = 'UTC';
SET datestyle = 'ISO';
\set SHOW_CONTEXT never

CREATE TABLE marten.mt_streams (
	id uuid, type varchar, version bigint, timestamp timestamptz, tenant_id varchar DEFAULT '*DEFAULT*',
	is_archived bool DEFAULT false, PRIMARY KEY (tenant_id, id));
CREATE TABLE marten.mt_events (
	seq_id bigint PRIMARY KEY, id uuid NOT NULL, stream_id uuid, version bigint NOT NULL,
	data jsonb NOT NULL DEFAULT '{}', type varchar(500) NOT NULL,
	timestamp timestamptz NOT NULL DEFAULT '2020-02-03 04:05:06.789+01', tenant_id varchar DEFAULT '*DEFAULT*',
	mt_dotnet_type varchar, correlation_id varchar, headers jsonb, is_archived bool DEFAULT false,
	is_skipped bool DEFAULT false, bdata bytea);
CREATE FUNCTION marten.u(n int) RETURNS uuid RETURN lpad(n::text, 32, '0')::uuid;
CREATE VIEW marten.imported AS
SELECT position, replace(stream, '00000000-0000-0000-0000-00000000000', '') AS stream, version, type,
	data, metadata, ltrim(id::text, '0-') AS id FROM events;

INSERT INTO mt_streams (id, type, tenant_id) VALUES
	(u(1), 'trip', '*DEFAULT*'), (u(1), 'trip', 'blue'), (u(2), NULL, '*DEFAULT*'), (u(3), 'long', '*DEFAULT*');
INSERT INTO mt_events (seq_id, id, stream_id, version, type, tenant_id) VALUES
	(1, u(1), u(1), 1, 'started', '*DEFAULT*'), (2, u(2), u(1), 1, 'started', 'blue'),
	(3, u(3), u(9), 3, 'tombstone', '*DEFAULT*'), (4, u(4), u(2), 1, 'tombstone', '*DEFAULT*'),
	(6, u(6), u(1), 2, 'wrong', '*DEFAULT*'), (7, u(7), u(1), 3, 'packed', '*DEFAULT*'),
	(8, u(8), u(3), 40, 'compacted', '*DEFAULT*'), (9, u(1), u(3), 41, 'moved', '*DEFAULT*'),
	(5000, u(10), u(2), 3, 'third', '*DEFAULT*'), (5001, u(11), u(2), 2, 'second', '*DEFAULT*');
UPDATE mt_events SET data = '{"Day": 1}', correlation_id = 'c', headers = '{"h": null}' WHERE seq_id = 1;
UPDATE mt_events SET is_archived = true WHERE seq_id = 2;
UPDATE mt_events SET mt_dotnet_type = 'Marten.Events.Operations.Tombstone, Marten' WHERE seq_id = 3;
UPDATE mt_events SET mt_dotnet_type = 'Graves.Tombstone, Graves' WHERE seq_id = 4;
UPDATE mt_events SET is_skipped = true WHERE seq_id = 6;
UPDATE mt_events SET bdata = '\x00ff' WHERE seq_id = 7;

-- It takes an admin who may read the source.
CREATE ROLE regress_importer;
GRANT USAGE ON SCHEMA marten TO regress_importer;
SELECT grant_access('regress_importer', 'write');
SET ROLE regress_importer;
CALL import_marten('mt_events', 'mt_streams');
RESET ROLE;
SELECT grant_access('regress_importer', 'admin');
SET ROLE regress_importer;
CALL import_marten('mt_events', 'mt_streams');
RESET ROLE;
GRANT SELECT ON ALL TABLES IN SCHEMA marten TO regress_importer;
SET ROLE regress_importer;

CALL import_marten('mt_events', 'mt_streams', through => 2);
CALL import_marten('mt_events', 'mt_streams', renumber => false, batch_size => 2);
CALL import_marten('mt_events', 'mt_streams');
TABLE imported;
SELECT source_position, note FROM import_notes ORDER BY 1, 2;
SELECT DISTINCT recorded_at FROM events;
RESET ROLE;

-- Late commits are found in a narrow gap, a wide one and below the first row, and only once.
INSERT INTO mt_events (seq_id, id, stream_id, version, type) VALUES
	(0, u(20), u(3), 42, 'late'), (5, u(21), u(3), 43, 'late'), (3000, u(22), u(3), 44, 'late');
SET client_min_messages = error;
CALL import_marten('mt_events', 'mt_streams');
CALL import_marten('mt_events', 'mt_streams');
SELECT * FROM imported WHERE type = 'late';
SELECT p, imported_position('marten', p), imported_cursor('marten', p)
FROM unnest('{1, 3, 5, 9, 3000, 5000, 5001, 6000}'::int[]) p;

-- Streams named by text, in tables with none of the optional columns.
CREATE TABLE marten."Old Streams" (id varchar, type varchar, tenant_id varchar);
CREATE TABLE marten."Old Events" (seq_id bigint, id uuid DEFAULT gen_random_uuid(), stream_id varchar,
	version int, data jsonb DEFAULT '{}', type varchar, timestamp timestamptz DEFAULT now(), tenant_id varchar);
INSERT INTO "Old Events" (seq_id, stream_id, version, type)
VALUES (1, 'quest-1', 1, 'begun'), (2, 'mt_tombstone', 2, 'tombstone');
CALL import_marten('"Old Events"', '"Old Streams"'); -- under the other's name, its rows would count as imported
CALL import_marten('"Old Events"', '"Old Streams"', source => 'old');
SELECT stream, version, type, metadata FROM read_stream('quest-1');

-- A run does not end between two versions whose positions are the wrong way round.
INSERT INTO "Old Events" (seq_id, stream_id, version, type)
VALUES (10, 'quest-2', 2, 'second'), (11, 'quest-2', 1, 'first');
CALL import_marten('"Old Events"', '"Old Streams"', source => 'old', through => 10);
CALL import_marten('"Old Events"', '"Old Streams"', source => 'old', through => 11);
SELECT version, type FROM read_stream('quest-2');

-- What the store refuses is named, and so is a stream that was written in both stores.
INSERT INTO "Old Events" (seq_id, stream_id, version, type) VALUES (3, 'quest-1', 2, '$odd');
CALL import_marten('"Old Events"', '"Old Streams"', source => 'old');
SELECT append('quest-1', 'native');
CALL import_marten('"Old Events"', '"Old Streams"', source => 'old');
CALL import_marten('"Old Events"', NULL);
CALL import_marten('mt_events', 'mt_streams', batch_size => 0);

-- Each tenant has a sequence of its own, which shows only once the second has events.
CREATE TABLE marten.keyed_streams (LIKE "Old Streams", is_archived bool);
CREATE TABLE marten.keyed_events (LIKE "Old Events" INCLUDING DEFAULTS, is_archived bool DEFAULT false);
INSERT INTO keyed_events (seq_id, stream_id, version, type, tenant_id)
VALUES (1, 'order-1', 1, 'x', 'red'), (2, 'order-1', 2, 'x', 'red'), (4, 'order-1', 3, 'x', 'red');
CALL import_marten('keyed_events', 'keyed_streams', 'tenants');
INSERT INTO keyed_events (seq_id, stream_id, version, type, tenant_id)
VALUES (1, 'order-1', 1, 'x', 'o''blue'), (2, 'order-1', 2, 'x', 'o''blue'), (3, 'order-2', 1, 'x', 'red');
CALL import_marten('keyed_events', 'keyed_streams', 'tenants', batch_size => 2);
CALL import_marten('keyed_events', 'keyed_streams', 'tenants');
SELECT k.tenant_id, k.seq_id, e.stream, e.version, e.id = k.id AS same_id FROM keyed_events k
LEFT JOIN events e ON e.position = imported_position('tenants@' || k.tenant_id, k.seq_id) ORDER BY 1, 2;

-- They share positions from the first run.
UPDATE keyed_events SET stream_id = 'new_' || stream_id, id = gen_random_uuid();
CALL import_marten('keyed_events', 'keyed_streams', 'at once');

-- An archived stream's id is used again: before the first run, and between two runs.
TRUNCATE keyed_events;
INSERT INTO keyed_streams (id, is_archived) VALUES ('cart-1', true), ('cart-1', false), ('cart-2', false);
INSERT INTO keyed_events (seq_id, stream_id, version, type, is_archived) VALUES
	(1, 'cart-1', 1, 'old', true), (2, 'cart-1', 2, 'old', true), (3, 'cart-1', 1, 'new', false),
	(4, 'cart-1', 2, 'new', false), (5, 'cart-2', 1, 'old', false);
CALL import_marten('keyed_events', 'keyed_streams', 'reused');
INSERT INTO keyed_streams (id, is_archived) VALUES ('cart-2', true);
UPDATE keyed_events SET is_archived = true WHERE stream_id = 'cart-2';
INSERT INTO keyed_events (seq_id, stream_id, version, type) VALUES (6, 'cart-2', 1, 'new'), (7, 'cart-1', 3, 'new');
CALL import_marten('keyed_events', 'keyed_streams', 'reused');
SELECT stream, version, type, metadata FROM events WHERE stream LIKE 'cart-%' ORDER BY position;
SELECT source_position, note FROM import_notes WHERE source = 'reused' ORDER BY 1;

DROP EXTENSION event_store CASCADE;
DROP SCHEMA event_store, marten CASCADE;
DROP ROLE regress_importer;
