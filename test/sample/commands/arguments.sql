INSERT INTO sample_arguments (function, name, value) VALUES
	('lock_state', 'key', $$'account-3'$$),
	('set_timer', 'due_at', $$'2200-01-01Z'$$);
