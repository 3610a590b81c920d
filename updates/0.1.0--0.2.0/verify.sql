DROP FUNCTION event_store.verify(bigint, bytea);
