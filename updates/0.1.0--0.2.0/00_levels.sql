-- The sources list every level again.
DELETE FROM event_store.required_levels;
