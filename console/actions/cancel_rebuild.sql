SELECT event_store.cancel_rebuild(:'name')
