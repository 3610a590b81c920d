DROP FUNCTION event_store.numeric_field;
