SELECT pg_get_functiondef(to_regprocedure(f.name)) AS source
FROM event_store.projections p,
	unnest(ARRAY[p.reducer::text, p.handler::text, p.key::text, p.reset::text] || p.children::text[]) f (name)
WHERE p.name = :'name'::text AND to_regprocedure(f.name) IS NOT NULL
