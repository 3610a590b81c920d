-- INSERT and COPY into view events append.
ALTER VIEW event_store.events ALTER data SET DEFAULT '{}';

CREATE FUNCTION event_store.require_triggers() RETURNS bigint
	LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'es_require_triggers';
ALTER VIEW event_store.events ALTER position SET DEFAULT event_store.require_triggers();

CREATE FUNCTION event_store.append_row() RETURNS trigger
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_append_row';
CREATE TRIGGER append INSTEAD OF INSERT ON event_store.events
	FOR EACH ROW EXECUTE FUNCTION event_store.append_row();

INSERT INTO event_store.required_levels VALUES
	('write', 'EXECUTE', '{require_triggers}'),
	('write', 'INSERT', '{events}');
