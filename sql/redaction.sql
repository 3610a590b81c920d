-- redact, protection that comes late, and telling subjects apart.
CREATE EXTENSION event_store;
SET search_path = public, event_store;
\set SHOW_CONTEXT never
\set ON_ERROR_ROLLBACK on
\pset tuples_only on
\pset format unaligned

SELECT append('a-1', 'Paid', '{"card": "4111", "lines": [{"note": "x"}, {"note": "y"}]}', metadata => '{"ip": "secret"}',
	id => '00000000-0000-4000-8000-000000000001');
SELECT archive(older_than => '0');
SELECT append('a-1', 'Paid', '{"card": "4222"}');
SELECT digest FROM seal() \gset

-- One transaction keeps workers out of it.
BEGIN;
CREATE TABLE cards (id text PRIMARY KEY, cards text);
CREATE FUNCTION keep(s cards, e event) RETURNS cards RETURN ROW(s.id, concat_ws(' ', s.cards, e.data->>'card'))::cards;
SELECT create_projection('cards', 'keep', types => '{Paid}', mode => 'inline');
SELECT save_snapshot('a-1', 2, '{"card": "4222"}');
SELECT redact(9, '{data.card}');
SELECT redact(1, '{}');
SELECT redact(1, '{card}');
SELECT redact(1, '{data.card, data.cvv}');
SELECT redact(2, '{metadata.ip}');
TABLE cards;
SELECT redact(1, '{data.card, data.lines.note}'), redact(1, '{metadata.ip}');
TABLE cards;
SELECT redact(2, '{data.card}'), redact(2, '{data.card}');
SELECT type, data, metadata FROM load('a-1');
TABLE cards;
SELECT position, problem FROM verify(2, :'digest');

-- A retry of the original still counts as one, and the log stays closed to others.
SELECT append('a-1', 'Paid', '{"card": "4111", "lines": [{"note": "x"}, {"note": "y"}]}', metadata => '{"ip": "secret"}',
	id => '00000000-0000-4000-8000-000000000001');
UPDATE stored_events SET data = '{}';
SELECT delete_stream('a-1');
SELECT problem, (SELECT count(*) FROM redacted_events) FROM verify(2, :'digest');
ROLLBACK;

-- forget reaches the values that were written before protect, archived ones too.
BEGIN;
SELECT protect('Paid', '{card}');
SELECT append('a-1', 'Paid', '{"card": "4333"}');
SELECT version, data->'card' FROM read_subject('a-1');
SELECT forget('a-1'), forget('a-1');
SELECT version, data->'card' FROM read_stream('a-1');
SELECT position, problem, (SELECT count(*) FROM values_in_log) FROM verify(2, :'digest');
ROLLBACK;

-- Customer 7 is not employee 7.
BEGIN;
SELECT append('b-0', 'Sold', '{"customer": 7, "buyer": "B0", "employee": 7, "seller": "S0"}');
SELECT protect('Sold', '{buyer}', 'customer'), protect('Sold', '{seller}', 'employee');
SELECT append('b-1', 'Sold', '{"customer": 7, "buyer": "B1", "employee": 7, "seller": "S1"}'),
	append('b-2', 'Sold', '{"customer": 8, "buyer": "B2", "employee": 7, "seller": "S2"}');
CREATE VIEW names AS
SELECT string_agg(concat(data->'buyer', '/', data->'seller'), ' ' ORDER BY position) FROM events WHERE type = 'Sold';
SAVEPOINT start;
SELECT forget('7');
SELECT forget('7', subject_path => 'customer', everywhere => true);
SELECT forget('7', tenant => 'acme');
SELECT count(*) FROM read_subject('7');
SELECT stream, data->'buyer', data->'seller' FROM read_subject('7', subject_path => 'customer');
SELECT stream, data->'buyer', data->'seller' FROM read_subject('8');
SELECT forget('7', subject_path => 'customer');
TABLE names;
SELECT forget('8');
TABLE names;
ROLLBACK TO start;
SELECT forget('7', everywhere => true);
TABLE names;
ROLLBACK TO start;

-- redact takes one protected value, and leaves the subject's others.
SELECT redact(position, '{data.seller}') FROM events WHERE stream = 'b-1';
TABLE names;
ROLLBACK TO start;

-- Nor is one tenant's subject another's.
SELECT enable_tenants();
SELECT append('b-3@x', 'Sold', '{"customer": "c", "employee": "e", "buyer": "B3"}'), append('b-3@y', 'Sold', '{"customer": "c", "employee": "e", "buyer": "B4"}');
SELECT forget('c');
SELECT stream FROM read_subject('c', 'y');
SELECT forget('c', 'x');
TABLE names;
ROLLBACK;

-- A new version may drop a protected field, but may move it only to where it is protected.
BEGIN;
CREATE FUNCTION move(d jsonb) RETURNS jsonb IMMUTABLE RETURN d - 'name' || jsonb_build_object('full_name', d->'name');
CREATE FUNCTION drop_name(d jsonb) RETURNS jsonb IMMUTABLE RETURN d - 'name';
SELECT protect('Joined', '{name}');
SELECT register_event_type('Joined', 2, upcast => 'move');
SELECT append('c-1', 'Joined', '{"name": "N", "plan": "P"}');
SELECT register_event_type('Joined', 2, upcast => 'move');
SAVEPOINT start;
SELECT register_event_type('Joined', 2, upcast => 'drop_name');
ROLLBACK TO start;
SELECT protect('Joined', '{full_name}'), register_event_type('Joined', 2, upcast => 'move');
SELECT protect('Paid', '{crad}');
SELECT finding, command FROM health() WHERE finding = 'protection_unmatched' ORDER BY 2;
ROLLBACK;

DROP EXTENSION event_store;
DROP SCHEMA event_store;
