SELECT event_store.cancel_timer(:'stream', :'name')
