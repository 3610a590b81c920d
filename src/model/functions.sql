CREATE FUNCTION event_store.current_key() RETURNS text
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_current_key';
COMMENT ON FUNCTION event_store.current_key IS 'in a reducer: the key that is being folded';

CREATE FUNCTION event_store.deleted(state anyelement) RETURNS anyelement
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_deleted';
COMMENT ON FUNCTION event_store.deleted IS 'in a reducer: return this to delete the row';

CREATE FUNCTION event_store.follow(stream text) RETURNS void
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_follow';
COMMENT ON FUNCTION event_store.follow IS
	'in a reducer: applies a stream''s events, past and future, to the current key';

CREATE FUNCTION event_store.unfollow(stream text) RETURNS void
	LANGUAGE c AS 'MODULE_PATHNAME', 'es_unfollow';
COMMENT ON FUNCTION event_store.unfollow IS 'in a reducer: stops following a stream';

INSERT INTO event_store.required_levels VALUES
	('read', 'EXECUTE', '{current_key, deleted, follow, unfollow}');
