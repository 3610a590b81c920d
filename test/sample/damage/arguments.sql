INSERT INTO sample_arguments (function, name, value) VALUES
	('repair_segment', 'lane|last_position', $$1$$),
	('repair_segment', 'backup', $$'{}'$$),
	('prune_snapshots', 'before_revision', $$2$$);
