SELECT name, field, categories, types, position, bytes FROM event_store.indexes ORDER BY name
