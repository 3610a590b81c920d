-- The application of 040_subscription_model.pl: what it records, and how it processes a batch.
CREATE TABLE processed (turn bigint GENERATED ALWAYS AS IDENTITY, position bigint);
CREATE TABLE mishaps (kind text);
CREATE SEQUENCE revisions;

-- Revisions add and remove a category and a type. What all of them want must still come exactly once.
CREATE FUNCTION revise() RETURNS void LANGUAGE sql AS $$
	SELECT event_store.create_subscription('s', CASE WHEN n % 2 = 0 THEN '{a, other}' ELSE '{a}' END::text[],
		CASE WHEN types IS NULL THEN NULL WHEN n % 3 = 0 THEN '{Wanted}' ELSE '{Wanted, Sometimes}' END::text[],
		partitions, max_attempts => 2, revision => n::int)
	FROM event_store.subscriptions, nextval('revisions') n
$$;
CREATE VIEW sometimes_wanted AS
SELECT position FROM event_store.events
WHERE type <> 'Ignored' OR (SELECT types IS NULL FROM event_store.subscriptions);

-- Records the events before the failing one, or all of them, and only then finds out about its lease.
CREATE FUNCTION process(receipt uuid, positions bigint[], failing int) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO processed (position) SELECT unnest(positions[:coalesce(failing - 1, 1000)]);
	IF positions[failing] IS NOT NULL THEN
		PERFORM event_store.nack(receipt, positions[failing], retry_after => '0');
	ELSE
		PERFORM event_store.ack(receipt, positions[1]) WHERE cardinality(positions) > 4;
		PERFORM event_store.ack(receipt);
	END IF;
EXCEPTION WHEN SQLSTATE 'VE008' THEN
	INSERT INTO mishaps VALUES ('lease lost');
END $$;

CREATE PROCEDURE finish() LANGUAGE plpgsql AS $$
DECLARE
	batch record;
BEGIN
	WHILE (SELECT lag_events > 0 OR EXISTS (TABLE event_store.parked_keys) FROM event_store.subscriptions)
	LOOP
		PERFORM event_store.retry('s') WHERE EXISTS (TABLE event_store.dead_letters);
		SELECT receipt, array_agg(position) AS positions INTO batch
		FROM event_store.receive('s', wait => '10ms') GROUP BY receipt;
		PERFORM process(batch.receipt, batch.positions, NULL) WHERE FOUND;
		COMMIT;
	END LOOP;
END $$;
