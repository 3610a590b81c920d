CREATE VIEW event_store.streams WITH (security_barrier) AS
SELECT s.name AS stream, event_store.category(s.name) AS category,
	coalesce((SELECT max(e.version) FROM event_store.stored_events e WHERE e.stream_key = s.key),
		(SELECT r.last_version FROM event_store.archived_runs r WHERE r.stream_key = s.key
			ORDER BY r.first_version DESC LIMIT 1),
		s.deleted_version) AS version,
	s.created_at,
	coalesce((SELECT r.last_version FROM event_store.archived_runs r
		WHERE r.stream_key = s.key AND r.last_version >= r.first_version
		ORDER BY r.first_version DESC LIMIT 1), 0) AS archived_version,
	CASE s.status WHEN 'o' THEN 'open' WHEN 'c' THEN 'closed' ELSE 'deleted' END AS status,
	coalesce((SELECT min(r.first_version) FROM event_store.archived_runs r WHERE r.stream_key = s.key),
		s.deleted_version + 1) AS first_version,
	event_store.tenant(s.name) AS tenant
FROM event_store.stored_streams s
WHERE event_store.is_unlimited() OR event_store.in_scope(s.name);
COMMENT ON VIEW event_store.streams IS 'every stream, with its version';

CREATE FUNCTION event_store.list_open_appends(
	OUT pid int, OUT xact_start timestamptz, OUT first_position bigint) RETURNS SETOF record
	LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'es_list_open_appends';

CREATE VIEW event_store.open_appends AS SELECT * FROM event_store.list_open_appends();
COMMENT ON VIEW event_store.open_appends IS 'the open transactions that hold the feed back';

INSERT INTO event_store.required_levels VALUES
	('monitor', 'SELECT', '{open_appends}'),
	('monitor', 'EXECUTE', '{list_open_appends}'),
	('read', 'SELECT', '{streams}'),
	('read', 'EXECUTE', '{category}');
