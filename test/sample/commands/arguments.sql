INSERT INTO sample_arguments (function, name, value) VALUES ('lock_state', 'key', $$'account-3'$$);
