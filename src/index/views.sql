CREATE VIEW event_store.indexes AS
SELECT i.name COLLATE "default", array_to_string(i.path, '.') AS field, i.categories, i.types,
	coalesce(l.position, 0) AS position, coalesce(l.bytes, 0) AS bytes
FROM event_store.stored_indexes i LEFT JOIN event_store.position_lists l USING (list);
COMMENT ON VIEW event_store.indexes IS 'the indexes on fields, how far each is built, and its size';

INSERT INTO event_store.required_levels VALUES ('monitor', 'SELECT', '{indexes}');
