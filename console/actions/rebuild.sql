SELECT event_store.rebuild(:'name')
