ALTER TABLE event_store.stored_protections ADD COLUMN covers_earlier bool NOT NULL DEFAULT false;
DROP FUNCTION event_store.forget(text), event_store.rebuild(text), event_store.rebuild_key(text, text);
