SELECT event_store.skip(:'name', at_position => :'position')
