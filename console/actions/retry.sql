SELECT event_store.retry(:'name', key => :'key')
