SELECT left(state, coalesce(:'length'::int, length(state))) AS state, length(state)
FROM (SELECT event_store.state(:'projection', :'name', at_version => :'version')::text OFFSET 0) s (state)
