-- Arguments that suit store.sql, for calls.sql.
SET search_path = public, event_store;

SELECT create_subscription('courier', categories => '{order}');
CREATE TABLE held AS SELECT receipt, position FROM receive('courier', 1, lease => '1 hour');
CREATE TABLE mt_streams (id text, type text, tenant_id text);
CREATE TABLE mt_events (seq_id bigint, id uuid, stream_id text, version bigint, data jsonb, type text,
	timestamp timestamptz, tenant_id text);
CREATE TABLE emt_messages (global_position bigint, stream_id text, stream_position bigint, message_type text,
	message_data jsonb, message_metadata jsonb, is_archived bool, message_schema_version text, message_id text,
	created timestamptz, message_kind text, partition text, transaction_id xid8);
GRANT SELECT ON held, mt_streams, mt_events, emt_messages TO PUBLIC;

-- The first match counts, but '.*' comes last. An argument with no match keeps its default, or is NULL.
CREATE TABLE sample_arguments (rank serial PRIMARY KEY, function text, name text, value text);
INSERT INTO sample_arguments (function, name, value) VALUES
	('import_marten|marten_query|marten_sources', 'events', $$'mt_events'$$),
	('import_marten|marten_query|marten_sources', 'streams', $$'mt_streams'$$),
	('import_emmett|emmett_query', 'messages', $$'emt_messages'$$),
	('.*', 'messages', $$'messages'$$),
	('check_import_source|open_import|import_rows|adopt_imported_rows', 'query', $$event_store.message_db_query('messages')$$),
	('import_rows|import_batch', 'batch_size', $$10$$),
	('import_rows', 'imported|moved|notes|through', $$NULL$$),
	('import_rows|import_batch|renumbered', 'renumber', $$true$$),
	('import_message_db|import_rows', 'source', $$'message_db'$$),
	('.*import.*|renumbered|with_new_id|pending_condition|marten_sources', 'source', $$'sample'$$),
	('.*', 'r', $$'(9,order-1,5,Met,{},,x,2020-01-01,1,t,f,,f,)'$$),
	('.*', 'note', $$'note'$$),
	('from_cloud_event', 'e', $$'{"specversion": "1.0", "id": "1", "source": "a", "type": "Met"}'$$),
	('message_store.write_message', 'id', $$'00000000-0000-4000-8000-000000000003'$$),
	('message_store.write_message', 'data', $$'{}'$$),
	('.*', 'stream_name', $$'message-1'$$),
	('create_projection|create_subscription', 'name', $$'fresh'$$),
	('create_projection', 'reducer', $$'chain'$$),
	('skip', 'name', $$'balances'$$),
	('skip', 'at_position', $$12$$),
	('retry', 'name', $$'balances'$$),
	('save_snapshot|load', 'name', $$'default'$$),
	('archive', 'categories', $$'{team}'$$),
	('append_if', 'events', $$'[{"stream": "order-1", "type": "Met"}]'$$),
	('append_if', 'query', $$'[{"tags": ["new"]}]'$$),
	('require|deleted', 'value|state', $$'{}'::jsonb$$),
	('drop_subscription', 'name', $$'courier'$$),
	('seek', 'after', $$0$$),
	('.*', 'subscription', $$'mailer'$$),
	('.*', 'receipt', $$(SELECT receipt FROM held)$$),
	('nack', 'at_position', $$(SELECT position FROM held)$$),
	('extend_lease', 'lease', $$'1 min'$$),
	('unprotect', 'type', $$'Joined'$$),
	('.*', 'fields', $$'{name}'$$),
	('.*', 'subject', $$'user-1'$$),
	('.*', 'name', $$'teams'$$),
	('.*', 'projection', $$'on_demand'$$),
	('rebuild_key', 'key', $$'team-1'$$),
	('state|followed_version', 'key', $$'account-3'$$),
	('.*', 'stream', $$'account-3'$$),
	('.*', 'type', $$'Met'$$),
	('.*', 'category', $$'old'$$),
	('set_archive_policy', 'older_than', $$'1 day'$$),
	('.*', 'version|consumer', $$1$$),
	('.*', 'state', $$'{}'$$),
	('.*', 'at_time', $$now()$$),
	('.*', 'events', $$'[{"type": "Met", "data": {"amount": 1}}]'$$),
	('.*', 'appends', $$'[{"stream": "order-1", "events": [{"type": "Met"}]}]'$$),
	('.*', 'query', $$'[{"tags": ["classified:1"]}]'$$),
	('.*', 'role', $$'stranger'$$),
	('.*', 'level', $$'read'$$);
