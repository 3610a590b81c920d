INSERT INTO sample_arguments (function, name, value) VALUES
	('limit_access', 'categories', $$'{order}'$$),
	('grant_subscription|revoke_subscription|set_subscription_grant', 'name', $$'mailer'$$);
