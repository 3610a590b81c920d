-- The functions that growth.pl's projections run. An event fails if its "n" is not an integer.
CREATE FUNCTION keep_n(s jsonb, e event) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
	IF e.type = 'Follow' THEN
		PERFORM unfollow('user-0');
		PERFORM follow('user-' || i) FROM generate_series(1, (e.data->>'users')::int) i;
	END IF;
	RETURN jsonb_build_object('n', (e.data->>'n')::int);
END $$;
CREATE FUNCTION key_of(e event) RETURNS text RETURN (e.data->>'key')::int;

CREATE TABLE uniques (id text PRIMARY KEY, n int UNIQUE);
CREATE FUNCTION keep_unique(s uniques, e event) RETURNS uniques
	RETURN ROW(s.id, (e.data->>'n')::int)::uniques;

CREATE FUNCTION reserve(e event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	PERFORM append('stock-' || (e.data->>'n')::int, 'Reserved');
END $$;

-- Replaces the reducer with one that takes any event.
CREATE PROCEDURE mend() LANGUAGE sql AS $mend$
	CREATE OR REPLACE FUNCTION keep_n(s jsonb, e event) RETURNS jsonb LANGUAGE plpgsql AS $$
	BEGIN
		RETURN jsonb_build_object('n', e.data->'n');
	END $$
$mend$;

-- Receives so many events one at a time, and acknowledges or rejects each.
CREATE PROCEDURE consume(count int, accept bool) LANGUAGE plpgsql AS $$
BEGIN
	FOR i IN 1..count LOOP
		IF accept THEN
			PERFORM ack(receipt) FROM receive('s', 1);
		ELSE
			PERFORM nack(receipt, position) FROM receive('s', 1);
		END IF;
		COMMIT;
	END LOOP;
END $$;

SELECT protect('Personal', '{name}');
