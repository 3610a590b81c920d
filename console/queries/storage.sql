SELECT live_events, live_bytes, archived_events, archived_bytes FROM event_store.storage
