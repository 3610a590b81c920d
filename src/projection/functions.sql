CREATE FUNCTION event_store.create_projection(
	name text, reducer text = NULL, handler text = NULL, categories text[] = NULL,
	types text[] = NULL, key text = NULL, follows text[] = NULL, mode text = 'async',
	revision int = 1, partitions int = 1, on_error text = 'park', snapshot_every int = NULL,
	after bigint = 0, reset text = NULL, replay bool = NULL, children text[] = NULL)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'es_create_projection';
COMMENT ON FUNCTION event_store.create_projection IS 'declares a projection; safe to run again';

CREATE FUNCTION event_store.drop_projection(name text, missing_ok bool = false) RETURNS void
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_drop_projection';
COMMENT ON FUNCTION event_store.drop_projection IS 'removes a projection, and leaves its table';

CREATE FUNCTION event_store.rebuild(name text, partial boolean = false) RETURNS void
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_rebuild';
COMMENT ON FUNCTION event_store.rebuild IS 'replays a projection in the background';

CREATE FUNCTION event_store.cancel_rebuild(name text) RETURNS void
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_cancel_rebuild';
COMMENT ON FUNCTION event_store.cancel_rebuild IS
	'gives up a rebuild, and goes back to the revision that serves';

CREATE FUNCTION event_store.rebuild_key(name text, key text, partial boolean = false)
	RETURNS void
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_rebuild_key';
COMMENT ON FUNCTION event_store.rebuild_key IS 'replays one key of a projection';

INSERT INTO event_store.required_levels VALUES
	('admin', 'EXECUTE', '{create_projection, drop_projection, rebuild, cancel_rebuild, rebuild_key}');
