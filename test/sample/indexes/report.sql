INSERT INTO sample_questions VALUES
	($$SELECT name, field, categories, types FROM indexes$$),
	($$SELECT stream, version FROM events WHERE stream LIKE 'parcel-%' AND data#>>'{to,city}' = 'Köln'$$),
	($$SELECT stream, version FROM events WHERE metadata->>'correlation_id' = 'trip'$$),
	($$SELECT stream, version FROM events WHERE tags @> '{parcel:1}'$$),
	($$SELECT stream, version FROM events WHERE id = md5('posted')::uuid$$);
