SELECT extract(epoch FROM clock_timestamp()) AS at, appended_events, conflicts,
	live_events + archived_events AS events, live_bytes + archived_bytes AS bytes
FROM event_store.stats
