INSERT INTO sample_questions VALUES ('TABLE timers');
