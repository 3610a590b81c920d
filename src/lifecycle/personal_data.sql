CREATE FUNCTION event_store.protect(type text, fields text[], subject_path text = NULL)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'es_protect';
COMMENT ON FUNCTION event_store.protect IS
	'has forget erase these fields, and stores those of new events outside the log';

CREATE FUNCTION event_store.unprotect(type text, fields text[])
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'es_unprotect';
COMMENT ON FUNCTION event_store.unprotect IS
	'stores these fields of new events in the log again; earlier values stay protected';

CREATE FUNCTION event_store.forget(subject text, tenant text = NULL, subject_path text = NULL,
	everywhere boolean = false) RETURNS bigint
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_forget';
COMMENT ON FUNCTION event_store.forget IS
	'erases a subject''s protected values, and returns how many events held some';

CREATE FUNCTION event_store.read_subject(subject text, tenant text = NULL, subject_path text = NULL)
	RETURNS SETOF event_store.event LANGUAGE c AS 'MODULE_PATHNAME', 'es_read_subject';
COMMENT ON FUNCTION event_store.read_subject IS
	'the events that hold a subject''s protected values, with other subjects'' values null';

CREATE FUNCTION event_store.redact("position" bigint, fields text[]) RETURNS void
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_redact';
COMMENT ON FUNCTION event_store.redact IS
	'replaces these fields of one event by nulls, and mends what it has fed';

CREATE FUNCTION event_store.unmatched_protections(OUT type text, OUT field text) RETURNS SETOF record
	LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'es_unmatched_protections';
COMMENT ON FUNCTION event_store.unmatched_protections IS
	'internal: the protected fields that neither the first nor the last events of their type have';

INSERT INTO event_store.required_levels VALUES
	('admin', 'EXECUTE', '{protect, unprotect, forget, read_subject, redact}'),
	('monitor', 'EXECUTE', '{unmatched_protections}');
