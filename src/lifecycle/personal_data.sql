CREATE FUNCTION event_store.protect(type text, fields text[], subject_path text = NULL)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'es_protect';
COMMENT ON FUNCTION event_store.protect IS
	'stores these fields of new events outside the log, where forget can erase them';

CREATE FUNCTION event_store.unprotect(type text, fields text[])
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'es_unprotect';
COMMENT ON FUNCTION event_store.unprotect IS
	'stores these fields of new events in the log again; earlier values stay protected';

CREATE FUNCTION event_store.forget(subject text) RETURNS bigint
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_forget';
COMMENT ON FUNCTION event_store.forget IS
	'erases a subject''s protected values, and returns how many events held some';

INSERT INTO event_store.required_levels VALUES ('admin', 'EXECUTE', '{protect, unprotect, forget}');
