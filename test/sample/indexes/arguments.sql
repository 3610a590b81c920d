INSERT INTO sample_arguments (function, name, value) VALUES
	('create_index', 'name', $$'amount'$$),
	('create_index', 'field', $$'data.amount'$$),
	('drop_index', 'name', $$'city'$$);
