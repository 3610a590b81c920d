INSERT INTO sample_arguments (function, name, value) VALUES
	('create_projection', 'categories', $$'{team}'$$),
	('set_retention|drop_retention', 'category', $$'sensor'$$),
	('set_retention', 'max_count', $$50$$),
	('truncate_stream', 'stream', $$'sensor-1'$$),
	('truncate_stream', 'before_version', $$4$$),
	('redact', 'position', $$1$$),
	('redact', 'fields', $$'{data.note}'$$),
	('forget|read_subject', 'tenant', $$'acme'$$);
