INSERT INTO sample_arguments (function, name, value) VALUES ('take_over', 'missing_role', $$'gone'$$);
