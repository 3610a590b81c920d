SELECT event_store.resume(:'name')
