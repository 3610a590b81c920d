INSERT INTO sample_questions VALUES ('TABLE retention_policies'), ($$SELECT state('sensors', 'sensor-1')$$);
