CREATE FUNCTION event_store.wrap(value jsonb) RETURNS jsonb
	LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'es_wrap';
COMMENT ON FUNCTION event_store.wrap IS 'makes an object of any JSON value or NULL';

CREATE FUNCTION event_store.unwrap(object jsonb) RETURNS jsonb
	LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'es_unwrap';
COMMENT ON FUNCTION event_store.unwrap IS 'gives back what wrap was given';

INSERT INTO event_store.required_levels VALUES ('read', 'EXECUTE', '{wrap, unwrap}');

CREATE FUNCTION event_store.uuid_or_null(id text) RETURNS uuid
	LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'es_uuid_or_null';

-- Each view that files are copied into has a column of this type, for the sake of the check.
CREATE DOMAIN event_store.file_text AS text CHECK (event_store.require_triggers() IS NULL);

-- What has been imported: rows with consecutive positions both there and here. What lies between a
-- source's runs has yet to commit, or never will.
CREATE TABLE event_store.stored_import_runs (
	source text,
	first_source_position bigint,
	last_source_position bigint NOT NULL,
	first_position bigint,              -- NULL for rows that were left out
	PRIMARY KEY (source, first_source_position)
);
SELECT pg_catalog.pg_extension_config_dump('event_store.stored_import_runs', '');
CREATE VIEW event_store.imported_runs AS TABLE event_store.stored_import_runs;
COMMENT ON VIEW event_store.imported_runs IS 'where the rows of other stores went';

-- Emmett's consumers read in the order of the source's transactions, so its checkpoints cannot be
-- mapped without them. They are only numbers here. A row holds those of one batch.
CREATE TABLE event_store.stored_import_transactions (
	source text,
	last_source_position bigint,
	source_positions bigint[] NOT NULL,
	transactions bigint[] NOT NULL,     -- one for each position
	PRIMARY KEY (source, last_source_position)
);
SELECT pg_catalog.pg_extension_config_dump('event_store.stored_import_transactions', '');
CREATE VIEW event_store.imported_transactions AS TABLE event_store.stored_import_transactions;
COMMENT ON VIEW event_store.imported_transactions IS 'internal: the transactions that wrote a source''s rows';

CREATE TABLE event_store.stored_import_notes (
	source text, source_position bigint, stream text, note text,
	PRIMARY KEY (source, source_position, note)
);
SELECT pg_catalog.pg_extension_config_dump('event_store.stored_import_notes', '');
CREATE VIEW event_store.import_notes AS TABLE event_store.stored_import_notes;
COMMENT ON VIEW event_store.import_notes IS 'the rows that an import left out or had to change';

INSERT INTO event_store.required_levels VALUES
	('write', 'EXECUTE', '{uuid_or_null}'),
	('admin', 'SELECT', '{imported_runs, imported_transactions, import_notes}'),
	('admin', 'INSERT', '{imported_runs, imported_transactions, import_notes}');
