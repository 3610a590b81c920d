-- Events can still appear between these two, as open appends commit.
SELECT event_store.head(), coalesce((SELECT position FROM event_store.events ORDER BY position DESC LIMIT 1), 0) AS last
