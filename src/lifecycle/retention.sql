-- A pass goes through all of a category's streams, in as many transactions as it takes.
CREATE TABLE event_store.stored_retention_policies (
	category text COLLATE "C" PRIMARY KEY,
	id int NOT NULL,                    -- of its task; a new one ends the old task's rest
	max_age interval,
	max_count bigint,
	sealed bool NOT NULL,
	removed_events bigint NOT NULL DEFAULT 0,
	-- What the last whole pass found. The time is when the first event that it left was due to go.
	stream_count bigint NOT NULL DEFAULT 0,
	behind_count bigint NOT NULL DEFAULT 0,
	due_at timestamptz NOT NULL DEFAULT 'infinity',
	held_by text,
	held_command text,
	-- The pass that is under way.
	last_stream text COLLATE "C" NOT NULL DEFAULT '',
	pass_stream_count bigint NOT NULL DEFAULT 0,
	pass_due_at timestamptz NOT NULL DEFAULT 'infinity',
	pass_held_by text,
	pass_held_command text,
	pass_behind_count bigint NOT NULL DEFAULT 0
);
SELECT pg_catalog.pg_extension_config_dump('event_store.stored_retention_policies', '');

CREATE VIEW event_store.retention_policies AS
SELECT category COLLATE "default", max_age, max_count, sealed, removed_events,
	CASE WHEN due_at < clock_timestamp() THEN clock_timestamp() - due_at ELSE '0' END AS lag_time, held_by
FROM event_store.stored_retention_policies;
COMMENT ON VIEW event_store.retention_policies IS
	'the retention policies, how far each is behind, and what holds it back';

CREATE FUNCTION event_store.truncate_stream(stream text, before_version bigint) RETURNS bigint
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_truncate_stream';
COMMENT ON FUNCTION event_store.truncate_stream IS
	'removes a stream''s earlier events but keeps their effects, and returns how many went';

CREATE FUNCTION event_store.set_retention(category text, max_age interval = NULL,
	max_count bigint = NULL, sealed boolean = true) RETURNS void
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_set_retention';
COMMENT ON FUNCTION event_store.set_retention IS
	'has workers truncate each stream of the category to both limits';

CREATE FUNCTION event_store.drop_retention(category text) RETURNS void
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_drop_retention';
COMMENT ON FUNCTION event_store.drop_retention IS 'keeps the category''s events for good again';

INSERT INTO event_store.required_levels VALUES
	('admin', 'EXECUTE', '{truncate_stream, set_retention, drop_retention}'),
	('monitor', 'SELECT', '{retention_policies}');
