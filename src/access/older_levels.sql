-- Roles that were given a level by 0.1.0 get what that level has gained since, when the extension is
-- updated and when a dump of 0.1.0 is restored.

-- Every dump since 0.2.0 adds a second row, which says that its grants need no completing.
CREATE TABLE event_store.dump_formats (format int NOT NULL);
ALTER TABLE event_store.dump_formats REPLICA IDENTITY FULL;
INSERT INTO event_store.dump_formats VALUES (2);
SELECT pg_catalog.pg_extension_config_dump('event_store.dump_formats', 'WHERE true LIMIT 1');

-- What required_levels held in 0.1.0.
CREATE VIEW event_store.first_levels (level, privilege, names) AS
SELECT level, privilege, names::text[] FROM (VALUES
	('admin', 'EXECUTE', '{archive, catch_up, check_import_source, create_projection,
		create_subscription, delete_stream, drop_archive_policy, drop_projection,
		drop_subscription, emmett_query, forget, grant_access, id_is_used, import_batch,
		import_emmett, import_marten, import_message_db, import_rows, imported_cursor,
		imported_position, marten_query, message_db_query, note_import, open_import, pause,
		pending_condition, protect, rebuild, rebuild_key, register_event_type, renumbered,
		reset_stats, resume, retry, revoke_access, save_run, seal, seek,
		set_archive_policy, skip, skip_to_position, unprotect, verify, with_new_id}'),
	('admin', 'INSERT', '{import_notes, imported_runs}'),
	('admin', 'SELECT', '{import_notes, imported_runs}'),
	('monitor', 'EXECUTE', '{backlog, category_key, consumer_findings, feed_findings,
		fingerprint, health, list_failing_jobs, list_hot_streams, list_open_appends,
		list_verifications, lock_findings, read_counters, read_worker_status,
		worker_findings}'),
	('monitor', 'SELECT', '{archive_policies, failing_jobs, hot_streams, leases, open_appends,
		projections, rebuilds, stats, storage, subscriptions, verify_progress,
		worker_status}'),
	('read', 'EXECUTE', '{category, current_key, deleted, follow, followed_version, head, load,
		make_event, numeric_field, position_at, read_all, read_stream, read_tagged,
		require, state, stream_erasures, stream_version, to_cloud_event, to_event,
		unfollow, unwrap, wait_for, wrap, written_event}'),
	('read', 'SELECT', '{dead_letters, event_types, events, followed_streams, pending_erasures,
		protected_fields, skipped_events, state_snapshots, streams}'),
	('write', 'EXECUTE', '{ack, append, append_batch, append_if, append_streams, close_stream,
		delivered_event, derived_id, extend_lease, from_cloud_event, nack, receive,
		require_triggers, save_snapshot, uuid_or_null}'),
	('write', 'INSERT', '{cloud_events, csv_rows, events, json_lines}'),
	('write', 'SELECT', '{cloud_events, csv_rows, json_lines}')
) v (level, privilege, names);

-- A level is nothing but grants, and people add to and take from those by hand. So a role counts as
-- having a level if it has all of that level's internal functions, which nobody has a reason to grant
-- or revoke one by one. An admin must also be able to grant access.
CREATE VIEW event_store.level_signs AS
SELECT f.level, o.oid, o.name, o.acl, o.owner, count(*) OVER (PARTITION BY f.level) AS total
FROM event_store.first_levels f, unnest(f.names) listed (name)
JOIN event_store.securables o ON o.kind = 'ROUTINE' AND o.name = listed.name
LEFT JOIN pg_description d ON (d.classoid, d.objoid) = (o.catalog, o.oid)
WHERE f.privilege = 'EXECUTE' AND (o.name = 'grant_access' OR d.description ^@ 'internal:');

CREATE VIEW event_store.missing_grants (command) AS
WITH holders AS (
	SELECT level, grantee FROM event_store.level_signs, aclexplode(acl) WHERE grantee NOT IN (0, owner)
	GROUP BY level, grantee, total HAVING count(DISTINCT oid) = total),
gains AS (
	SELECT level, privilege, unnest(names) AS name FROM event_store.required_levels
	EXCEPT SELECT level, privilege, unnest(names) FROM event_store.first_levels)
SELECT format('GRANT %s ON %s %s TO %s', g.privilege, o.kind, o.identity, h.grantee::regrole)
FROM gains g JOIN holders h USING (level)
JOIN event_store.securables o ON o.name = g.name AND (o.kind = 'ROUTINE') = (g.privilege = 'EXECUTE')
WHERE NOT EXISTS (
	SELECT FROM aclexplode(o.acl) a WHERE (a.grantee, a.privilege_type) = (h.grantee, g.privilege));

CREATE FUNCTION event_store.complete_levels() RETURNS void
	LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	command text;
BEGIN
	FOR command IN TABLE event_store.missing_grants LOOP
		EXECUTE command;
	END LOOP;
END $$;
