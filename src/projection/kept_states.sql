-- What truncated events have left of a reducer's key: see kept_states.c.
CREATE TABLE event_store.kept_states (
	position bigint NOT NULL,           -- these three are of the last event that the state has had
	version bigint NOT NULL,
	recorded_at timestamptz NOT NULL,
	consumer int,
	kind "char" NOT NULL,               -- kept, lost or void, by first letter
	key text COLLATE "C",
	state text,                         -- a JSON object of each column's text; NULL for no row
	CONSTRAINT kept_states_by_key PRIMARY KEY (consumer, key)
) WITH (fillfactor = 50);
ALTER TABLE event_store.kept_states ALTER state SET STATISTICS 0, ALTER key SET STATISTICS 0;
SELECT pg_catalog.pg_extension_config_dump('event_store.kept_states', '');

-- The last event of each category and type that has been truncated.
CREATE TABLE event_store.truncated_types (
	last_position bigint NOT NULL,
	category text COLLATE "C",
	type text COLLATE "C",
	PRIMARY KEY (category, type)
) WITH (fillfactor = 50);
SELECT pg_catalog.pg_extension_config_dump('event_store.truncated_types', '');
