-- Every version above the first has an upcaster from the one before it.
CREATE TABLE event_store.stored_event_types (
	type text COLLATE "C",
	schema_version int,
	validate jsonpath,
	upcast_schema name,
	upcast_name name,
	upcast_owner name,
	upcast_settings text[],
	upcast_digest bytea,                -- its fingerprint, to notice one replaced in place
	trusted_owners name[],              -- whose function it may be; see core/owner.c
	upcast_source text,                 -- for health() to offer, should the function be dropped
	upcast_changed_at timestamptz,
	CONSTRAINT stored_event_types_by_type PRIMARY KEY (type, schema_version)
);
SELECT pg_catalog.pg_extension_config_dump('event_store.stored_event_types', '');

CREATE TABLE event_store.stored_protections (
	type text COLLATE "C",
	field text COLLATE "C",
	subject_path text COLLATE "C",      -- NULL for the stream's name
	covers_earlier bool NOT NULL DEFAULT false, -- values_in_log has those of the events before it
	CONSTRAINT stored_protections_by_type PRIMARY KEY (type, field)
);
SELECT pg_catalog.pg_extension_config_dump('event_store.stored_protections', '');

-- Backends cache those two tables. A trigger also reaches the ones that were there before a restore.
CREATE FUNCTION event_store.announce_type_change() RETURNS trigger
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_announce_type_change';
CREATE TRIGGER announce AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE
	ON event_store.stored_event_types EXECUTE FUNCTION event_store.announce_type_change();
CREATE TRIGGER announce AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE
	ON event_store.stored_protections EXECUTE FUNCTION event_store.announce_type_change();
ALTER TABLE event_store.stored_event_types ENABLE ALWAYS TRIGGER announce;
ALTER TABLE event_store.stored_protections ENABLE ALWAYS TRIGGER announce;

-- What was taken out of each event, by subject. The event has nulls in its place, and a flag.
CREATE TABLE event_store.protected_values (
	position bigint,
	version bigint NOT NULL,
	stream text COLLATE "C" NOT NULL,
	subject text COLLATE "C",
	taken jsonb NOT NULL,               -- [[key or index, ..., value], ...]
	CONSTRAINT protected_values_by_position PRIMARY KEY (position, subject)
) WITH (
	-- A forgotten value stays in its page until vacuum comes.
	autovacuum_vacuum_threshold = 0,
	autovacuum_vacuum_scale_factor = 0.001
);
CREATE INDEX protected_values_by_subject ON event_store.protected_values (subject);
ALTER TABLE event_store.protected_values
	ALTER subject SET STATISTICS 0, ALTER taken SET STATISTICS 0;
SELECT pg_catalog.pg_extension_config_dump('event_store.protected_values', '');

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON event_store.protected_values
	EXECUTE FUNCTION event_store.refuse_change();
ALTER TABLE event_store.protected_values ENABLE ALWAYS TRIGGER append_only;

-- The values that were written before their field was protected, and so are in the log itself.
CREATE TABLE event_store.values_in_log (
	position bigint,
	version bigint NOT NULL,
	stream text COLLATE "C" NOT NULL,
	subject text COLLATE "C",
	field text COLLATE "C",             -- as redact takes it
	CONSTRAINT values_in_log_by_position PRIMARY KEY (position, field, subject)
);
CREATE INDEX values_in_log_by_subject ON event_store.values_in_log (subject);
ALTER TABLE event_store.values_in_log ALTER subject SET STATISTICS 0;
SELECT pg_catalog.pg_extension_config_dump('event_store.values_in_log', '');
