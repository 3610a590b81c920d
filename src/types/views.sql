CREATE VIEW event_store.event_types AS
SELECT type COLLATE "default", schema_version, validate,
	(quote_ident(upcast_schema) || '.' || quote_ident(upcast_name)) COLLATE "default" AS upcast,
	upcast_owner
FROM event_store.stored_event_types;
COMMENT ON VIEW event_store.event_types IS 'each registered version of each event type';

CREATE VIEW event_store.protected_fields AS
SELECT type COLLATE "default", field COLLATE "default", subject_path COLLATE "default"
FROM event_store.stored_protections;
COMMENT ON VIEW event_store.protected_fields IS 'the fields that are stored outside the log';

INSERT INTO event_store.required_levels VALUES
	('read', 'SELECT', '{event_types, protected_fields}');
