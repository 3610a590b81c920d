-- Finishes what store.sql left unfinished, and uses every feature once more.
SET search_path = public, event_store;
SET ROLE admin;

DELETE FROM faults;
SELECT append('order-1', 'Placed', '{"note": "classified"}', id => '00000000-0000-4000-8000-000000000001');
SELECT add_events(category, type, 10)
FROM (VALUES ('account', 'Paid'), ('user', 'Joined'), ('team', 'Met'), ('bulk', 'Met')) v (category, type);
SELECT append_if('[{"stream": "order-2", "type": "Placed"}]', '[{"types": ["Placed"]}]', after => position)
FROM read_stream('order-1', max_count => 1, backward => true);
CALL import_message_db('messages');
SELECT resume(), retry('balances');
SELECT delete_stream('account-4'), forget('user-1', everywhere => true);
SELECT retry('mailer');
DO $$
DECLARE
	batch uuid;
BEGIN
	LOOP
		WITH got AS (SELECT * FROM receive('mailer')), kept AS (INSERT INTO mailed SELECT stream, version FROM got)
		SELECT receipt INTO batch FROM got;
		EXIT WHEN batch IS NULL;
		PERFORM ack(batch);
	END LOOP;
END $$;
SELECT archive(categories => '{team}');
SELECT wait_for(name) FROM projections WHERE mode = 'async';
SELECT seal();
RESET ROLE;
