-- The newest snapshot of each name and revision. Free space lets a new one stay on its page.
CREATE TABLE event_store.saved_snapshots (
	version bigint NOT NULL,
	saved_at timestamptz NOT NULL,
	revision int,
	stream text COLLATE "C",
	name text COLLATE "C",
	state jsonb NOT NULL,
	CONSTRAINT saved_snapshots_by_stream PRIMARY KEY (stream, name, revision)
) WITH (fillfactor = 80);
ALTER TABLE event_store.saved_snapshots ALTER state SET STATISTICS 0;
SELECT pg_catalog.pg_extension_config_dump('event_store.saved_snapshots', '');

CREATE FUNCTION event_store.save_snapshot(
	stream text, version bigint, state jsonb, name text = 'default', revision int = 1,
	erasures bigint = 0)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'es_save_snapshot';
COMMENT ON FUNCTION event_store.save_snapshot IS
	'keeps a stream''s state at a version, unless a later one is kept already';

CREATE FUNCTION event_store.load(stream text, name text = 'default', revision int = 1)
	RETURNS SETOF event_store.event LANGUAGE c STABLE ROWS 100 AS 'MODULE_PATHNAME', 'es_load';
COMMENT ON FUNCTION event_store.load IS
	'a stream''s newest snapshot, as a row of type $snapshot, and then the events after it';

CREATE FUNCTION event_store.prune_snapshots(name text, before_revision int) RETURNS bigint
	LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
	SELECT event_store.require(name, 'name'), event_store.require(before_revision, 'before_revision');
	WITH gone AS (
		DELETE FROM event_store.saved_snapshots s
		WHERE s.name = prune_snapshots.name AND s.revision < before_revision RETURNING 1)
	SELECT count(*) FROM gone
$$;
COMMENT ON FUNCTION event_store.prune_snapshots IS
	'removes the snapshots of a name''s earlier revisions, and returns how many';

INSERT INTO event_store.required_levels VALUES
	('read', 'EXECUTE', '{load}'),
	('write', 'EXECUTE', '{save_snapshot}'),
	('admin', 'EXECUTE', '{prune_snapshots}');
