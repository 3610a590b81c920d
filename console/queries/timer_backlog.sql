SELECT overdue_streams, overdue_since, failing_streams, failing_since FROM event_store.timer_backlog
