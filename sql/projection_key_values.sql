-- A call that names a key finds it by its value, however the caller writes it.
CREATE EXTENSION event_store;
CREATE SCHEMA test;
SET search_path = test, event_store;
\pset format unaligned
\pset tuples_only on
\set VERBOSITY sqlstate

CREATE TABLE by_amount (amount numeric PRIMARY KEY, n int NOT NULL DEFAULT 0);
CREATE TABLE by_time (at timestamptz PRIMARY KEY, n int NOT NULL DEFAULT 0);
CREATE FUNCTION amount_of(e event) RETURNS numeric RETURN (e.data->>'amount')::numeric;
CREATE FUNCTION time_of(e event) RETURNS timestamptz RETURN (e.data->>'at')::timestamptz;
CREATE FUNCTION count_amount(s by_amount, e event) RETURNS by_amount
	RETURN ROW(s.amount, s.n + 1 / (e.data->'divisor')::int)::by_amount;
CREATE FUNCTION count_time(s by_time, e event) RETURNS by_time
	RETURN ROW(s.at, s.n + 1 / (e.data->'divisor')::int)::by_time;
SET TimeZone = 'America/New_York';
SELECT create_projection('by_amount', 'count_amount', key => 'amount_of', partitions => 8),
	create_projection('by_time', 'count_time', key => 'time_of', partitions => 8);
SET TimeZone = 'Asia/Tokyo';
SELECT append('a-1', 'T', '{"amount": 100, "at": "2024-11-03 05:30Z", "divisor": 1}'),
	append('a-2', 'T', '{"amount": 100.0, "at": "2024-11-03 01:30-04", "divisor": 1}');
SELECT wait_for('by_amount'), wait_for('by_time');

-- rebuild_key.
UPDATE by_amount SET n = 0;
UPDATE by_time SET n = 0;
SELECT rebuild_key('by_amount', '100.00'), rebuild_key('by_time', '2024-11-03 14:30+09');
SELECT wait_for('by_amount'), wait_for('by_time');
SELECT a.n, t.n FROM by_amount a, by_time t;

-- wait_for fails with VE007 for the parked key, and for no other.
SELECT append('a-1', 'T', '{"amount": 100, "at": "2024-11-03 05:30Z", "divisor": 0}');
SELECT wait_for('by_amount', allow_parked => true), wait_for('by_time', allow_parked => true);
SELECT wait_for('by_amount', key => '1.000e2');
SELECT wait_for('by_time', key => '2024-11-03 14:30+09');
SELECT wait_for('by_amount', key => '100.1'), wait_for('by_time', key => '2024-11-03 14:31+09');

-- retry releases that key, and no other.
SELECT retry('by_amount', '100.1'), retry('by_amount', 'no number'), retry('by_time', '2024-11-03 14:31+09');
SELECT retry('by_amount', '100.0'), retry('by_time', '2024-11-03 14:30+09');

-- A wait for one key does not last for another's retry, which this lock keeps from ending.
SELECT wait_for('by_amount', allow_parked => true), pg_advisory_lock(1);
CREATE OR REPLACE FUNCTION count_amount(s by_amount, e event) RETURNS by_amount LANGUAGE sql
	AS 'SELECT pg_advisory_xact_lock(1); SELECT s';
SELECT retry('by_amount');
SELECT wait_for('by_amount', key => '100.1');
SELECT wait_for('by_amount', '10 ms', key => '100.0');
SELECT pg_advisory_unlock(1), wait_for('by_amount', key => '100.0');

SET client_min_messages = warning;
DROP EXTENSION event_store CASCADE;
DROP SCHEMA test CASCADE;
