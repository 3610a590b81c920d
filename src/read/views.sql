-- A foreign scan of the cursor reads only what a query asks for, where a union of the live table and
-- the archive would open every segment. The view lends its owner's rights, and takes the inserts.
CREATE FUNCTION event_store.events_handler() RETURNS fdw_handler
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_events_handler';
CREATE FOREIGN DATA WRAPPER event_store_events HANDLER event_store.events_handler;
CREATE SERVER event_store_events FOREIGN DATA WRAPPER event_store_events;
CREATE FOREIGN TABLE event_store.event_scan (
	position bigint NOT NULL, stream text NOT NULL, version bigint NOT NULL, type text NOT NULL,
	data jsonb NOT NULL, metadata jsonb, id uuid NOT NULL, recorded_at timestamptz NOT NULL,
	schema_version int NOT NULL, tags text[]
) SERVER event_store_events;

CREATE VIEW event_store.events AS
SELECT position, stream, version, type, data, metadata, id, recorded_at, schema_version, tags
FROM event_store.event_scan;
COMMENT ON VIEW event_store.events IS 'every event, for ad-hoc SQL; INSERT and COPY into it append';

-- A view's statement triggers fire only if it has a row trigger as well.
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE ON event_store.events
	EXECUTE FUNCTION event_store.refuse_change();
CREATE TRIGGER append_only_rows INSTEAD OF UPDATE OR DELETE ON event_store.events
	FOR EACH ROW EXECUTE FUNCTION event_store.refuse_change();

CREATE FUNCTION event_store.to_event(e event_store.events) RETURNS event_store.event
	LANGUAGE sql IMMUTABLE PARALLEL SAFE
	RETURN ROW(e.position, e.stream, e.version, e.type, e.data, e.metadata, e.id, e.recorded_at,
		e.schema_version, e.tags)::event_store.event;
CREATE CAST (event_store.events AS event_store.event)
	WITH FUNCTION event_store.to_event(event_store.events) AS IMPLICIT;

INSERT INTO event_store.required_levels VALUES
	('read', 'SELECT', '{events}'),
	('read', 'EXECUTE', '{to_event}');
