INSERT INTO sample_questions VALUES
	($$TABLE grants$$),
	($$SELECT stream, tenant FROM streams$$),
	($$SELECT stream, version FROM events WHERE tenant(stream) = 'beta'$$);
