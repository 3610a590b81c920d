SELECT event_store.pause(:'name')
