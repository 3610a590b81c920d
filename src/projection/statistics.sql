-- The projections whose tables' statistics may quote erased values.
CREATE TABLE event_store.outdated_statistics (consumer int PRIMARY KEY);
SELECT pg_catalog.pg_extension_config_dump('event_store.outdated_statistics', '');
