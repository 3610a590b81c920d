-- Constraints between rows park no key on a log that keeps them, whichever worker runs first.
CREATE EXTENSION event_store;
SET search_path = public, event_store;
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse

-- One seat passes from guest to guest.
CREATE TABLE seats (guest text PRIMARY KEY, seat int, UNIQUE (guest, seat));
CREATE FUNCTION sit(s seats, e event) RETURNS seats
	RETURN CASE e.type WHEN 'Left' THEN deleted(s) ELSE ROW(s.guest, 1)::seats END;
CREATE PROCEDURE pass_seat(guests int) LANGUAGE sql AS $$
	INSERT INTO events (stream, type)
	SELECT 'guest-' || n / 2, CASE n % 2 WHEN 0 THEN 'Sat' ELSE 'Left' END
	FROM generate_series(0, 2 * guests) n
$$;
SELECT create_projection('seats', 'sit', categories => '{guest}', partitions => 4);
SELECT append('guest-0', 'Sat');
SELECT wait_for('seats');
SELECT partitions FROM projections;

CREATE UNIQUE INDEX ON seats (seat);
CALL pass_seat(50);
SELECT wait_for('seats');
SELECT partitions, (SELECT guest FROM seats) FROM projections;

BEGIN;
SELECT create_projection('seats', 'sit', categories => '{guest}', partitions => 4);
SELECT append('guest-50', 'Left');
CALL pass_seat(20);
SELECT catch_up('seats');
SELECT partitions, parked_keys, (SELECT guest FROM seats) FROM projections;
COMMIT;

-- A child waits for its parent.
CREATE TABLE orders (id text PRIMARY KEY);
CREATE TABLE lines (id text PRIMARY KEY REFERENCES orders, count int NOT NULL DEFAULT 0);
CREATE FUNCTION place(s orders, e event) RETURNS orders
	RETURN CASE e.type WHEN 'Cancelled' THEN deleted(s) ELSE s END;
CREATE FUNCTION add_line(s lines, e event) RETURNS lines
	RETURN CASE e.type WHEN 'Cancelled' THEN deleted(s) ELSE ROW(s.id, s.count + 1)::lines END;
CREATE PROCEDURE await_retrying(projection text) LANGUAGE plpgsql AS $$
BEGIN
	WHILE EXISTS (SELECT FROM projections WHERE name = projection AND status = 'running' AND lag_events > 0) LOOP
		PERFORM pg_sleep(0.01);
	END LOOP;
END $$;
SELECT create_projection('orders', 'place', categories => '{order}', types => '{Placed, Cancelled}'),
	create_projection('lines', 'add_line', categories => '{order}', types => '{Added, Cancelled}');
SELECT pause('orders');
SELECT append('order-1', 'Placed'), append('order-1', 'Added');
CALL await_retrying('lines');
SELECT status, parked_keys, error LIKE 'waiting for projection "orders"%' FROM projections WHERE name = 'lines';
SELECT resume('orders');
SELECT wait_for('lines');
TABLE lines;

-- And a parent waits for its child to go.
SELECT pause('lines');
SELECT append('order-1', 'Cancelled');
CALL await_retrying('orders');
SELECT status, parked_keys FROM projections WHERE name = 'orders';
SELECT resume('lines');
SELECT wait_for('orders');
SELECT count(*) FROM orders;

-- So does a rebuilt row.
SELECT pause('orders');
BEGIN;
SELECT append('order-0', 'Placed'), append('order-0', 'Added'), rebuild('lines');
\set VERBOSITY sqlstate
SELECT catch_up('lines');
\set VERBOSITY terse
ROLLBACK;
SELECT resume('orders');

-- Only a child whose parent never came is parked, and not those that fail right after it.
SELECT pause('orders');
SELECT pause('lines');
SELECT append('order-202', 'Added');
INSERT INTO events (stream, type) SELECT 'order-' || n, type
FROM generate_series(2, 200) n, unnest('{Placed, Added}'::text[]) type WHERE (n, type) <> (7, 'Placed')
ORDER BY n, type DESC;
SELECT resume('lines');
CALL await_retrying('lines');
SELECT resume('orders');
SELECT wait_for('lines', allow_parked => true);
SELECT count(*) FROM lines;
SELECT key, sqlstate FROM dead_letters ORDER BY position;

SET client_min_messages = warning;
DROP EXTENSION event_store CASCADE;
DROP TABLE seats, orders, lines;
DROP PROCEDURE pass_seat, await_retrying;
