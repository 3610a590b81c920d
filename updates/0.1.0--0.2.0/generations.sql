ALTER TABLE event_store.consumers
	ADD COLUMN replaces int NOT NULL DEFAULT 0, ADD COLUMN has_older_rows bool NOT NULL DEFAULT false,
	DROP CONSTRAINT consumers_by_name, ADD CONSTRAINT consumers_by_name UNIQUE (name, replaces);

ALTER TABLE event_store.projection_definitions ADD COLUMN children text[], ADD COLUMN child_tables text[];
DROP FUNCTION event_store.create_projection(
	text, text, text, text[], text[], text, text[], text, int, int, text, int, bigint, text);
