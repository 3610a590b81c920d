-- One row, from the first seal on: the encoding that the store began in. See encoding.c.
CREATE TABLE event_store.home_encoding (
	encoding name NOT NULL,
	singleton bool DEFAULT true PRIMARY KEY
);
SELECT pg_catalog.pg_extension_config_dump('event_store.home_encoding', '');
