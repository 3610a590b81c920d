-- This tells mend_counters which column the counter must stay ahead of.
ALTER SEQUENCE event_store.consumer_ids OWNED BY event_store.consumers.id;
