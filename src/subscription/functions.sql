CREATE FUNCTION event_store.create_subscription(
	name text, categories text[] = NULL, types text[] = NULL, partitions int = 1, after bigint = 0,
	max_attempts int = 200, notify_channel text = NULL, revision int = 1)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'es_create_subscription';
COMMENT ON FUNCTION event_store.create_subscription IS 'declares a subscription; safe to run again';

CREATE FUNCTION event_store.drop_subscription(name text, missing_ok bool = false) RETURNS void
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_drop_subscription';
COMMENT ON FUNCTION event_store.drop_subscription IS 'removes a subscription and its leases';

CREATE FUNCTION event_store.seek(subscription text, after bigint) RETURNS void
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_seek';
COMMENT ON FUNCTION event_store.seek IS 'moves a subscription, so that it goes on after a position';

CREATE FUNCTION event_store.receive(
	subscription text, max_count int = 100, wait interval = '0', lease interval = '30s')
	RETURNS SETOF event_store.delivery LANGUAGE c ROWS 100 AS 'MODULE_PATHNAME', 'es_receive';
COMMENT ON FUNCTION event_store.receive IS 'leases a partition, and returns its next events';

CREATE FUNCTION event_store.ack(receipt uuid, through bigint = NULL) RETURNS void
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_ack';
COMMENT ON FUNCTION event_store.ack IS 'acknowledges a receipt''s events, or those up to a position';

CREATE FUNCTION event_store.nack(
	receipt uuid, at_position bigint, reason text = NULL, retry_after interval = NULL)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'es_nack';
COMMENT ON FUNCTION event_store.nack IS
	'reports that an event failed: acknowledges those before it, and rests its stream';

CREATE FUNCTION event_store.extend_lease(receipt uuid, lease interval) RETURNS void
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_extend_lease';
COMMENT ON FUNCTION event_store.extend_lease IS 'makes a lease end that long from now';

CREATE FUNCTION event_store.delivered_event(d event_store.delivery) RETURNS event_store.event
	LANGUAGE sql IMMUTABLE PARALLEL SAFE
	RETURN ROW(d.position, d.stream, d.version, d.type, d.data, d.metadata, d.id, d.recorded_at,
		d.schema_version, d.tags)::event_store.event;
CREATE CAST (event_store.delivery AS event_store.event)
	WITH FUNCTION event_store.delivered_event(event_store.delivery) AS IMPLICIT;

INSERT INTO event_store.required_levels VALUES
	('write', 'EXECUTE', '{receive, ack, nack, extend_lease, delivered_event}'),
	('admin', 'EXECUTE', '{create_subscription, drop_subscription, seek}');
