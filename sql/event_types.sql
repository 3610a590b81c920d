CREATE EXTENSION event_store;
SET search_path = event_store, public;
\set VERBOSITY sqlstate

-- Every way of appending is validated, and unknown counts as false.
SELECT append('a-1', 'Paid', '{"amount": -1}', id => '00000000-0000-4000-8000-000000000001');
SELECT register_event_type('Paid', validate => '$.amount > 0');
SELECT append('a-1', 'Paid', '{"amount": 5}', tags => '{t}');
SELECT append('a-1', 'Paid', '{"amount": 0}');
SELECT append('a-1', 'Paid', '{"amount": "5"}');
SELECT append('a-1', 'Paid');
SELECT append_batch('a-1', '[{"type": "Other"}, {"type": "Paid"}]');
SELECT append_streams('[{"stream": "a-0", "events": [{"type": "Other"}]}, {"stream": "a-1", "events": [{"type": "Paid"}]}]');
SELECT append_if('[{"stream": "a-1", "type": "Paid"}]', '[{"tags": ["none"]}]');
INSERT INTO events (stream, type) VALUES ('a-1', 'Paid');
COPY events (stream, type, data) FROM stdin;
a-1	Paid	{"amount": 0}
\.
SELECT append('a-1', 'Paid', '{"amount": 5}', schema_version => 2);
SELECT count(*) FROM events;

-- A retry is not held to a rule that came later.
SELECT append('a-1', 'Paid', '{"amount": -1}', id => '00000000-0000-4000-8000-000000000001');

-- A registration that is rolled back is forgotten.
BEGIN;
SELECT register_event_type('Other', validate => 'false');
SAVEPOINT before;
SELECT append('b-1', 'Other');
ROLLBACK;
SELECT append('b-1', 'Other');

-- Chains have no gaps.
CREATE FUNCTION public.to_cents(d jsonb) RETURNS jsonb LANGUAGE sql
	RETURN jsonb_build_object('cents', (d->>'amount')::int * 100);
CREATE FUNCTION public.sign_it(d jsonb) RETURNS jsonb LANGUAGE plpgsql
	AS $$ BEGIN RETURN d || jsonb_build_object('by', current_user); END $$;
CREATE FUNCTION pg_temp.fleeting(d jsonb) RETURNS jsonb LANGUAGE sql RETURN d;
SELECT register_event_type('Paid', 3, upcast => 'sign_it');
SELECT register_event_type('Paid', 2);
SELECT register_event_type('Paid', 1, upcast => 'to_cents');
SELECT register_event_type('Paid', 0);
SELECT register_event_type('$snapshot');
SELECT register_event_type(NULL);
SELECT register_event_type('Paid', 2, upcast => 'missing');
SELECT register_event_type('Paid', 2, upcast => 'jsonb_pretty');
SELECT register_event_type('Paid', 2, upcast => 'pg_temp.fleeting');

-- A new upcaster voids the snapshots that hold an event it changes, and no others.
SELECT append('c-1', 'Other'), save_snapshot('c-1', 1, '1'), append('c-1', 'Paid', '{"amount": 1}');
SELECT save_snapshot('a-1', 2, '4');
SELECT register_event_type('Paid', 2, '$.cents > 0', 'to_cents');
SELECT stream FROM saved_snapshots;
SELECT save_snapshot('a-1', 2, to_jsonb(sum((data->'cents')::int))) FROM read_stream('a-1', to_version => 2);
SELECT register_event_type('Paid', 2, '$.cents > 0', 'to_cents(jsonb)');
SELECT register_event_type('Paid', 2, '$.cents >= 1', 'to_cents');
SELECT stream FROM saved_snapshots ORDER BY 1;

-- Each version has its own predicate, and old writers go on.
SELECT append('a-1', 'Paid', '{"amount": 7}', schema_version => 2);
SELECT append('a-1', 'Paid', '{"cents": 7}', schema_version => 2);
SELECT append('a-1', 'Paid', '{"amount": 8}');

-- An upcaster runs as the role that registered it, whoever reads.
CREATE ROLE regress_admin;
CREATE ROLE regress_reader;
SELECT grant_access('regress_admin', 'admin'), grant_access('regress_reader', 'read');
REVOKE ALL ON FUNCTION sign_it FROM PUBLIC;
SET ROLE regress_admin;
SELECT register_event_type('Paid', 3, upcast => 'sign_it');
RESET ROLE;
GRANT EXECUTE ON FUNCTION sign_it TO regress_admin;
SET ROLE regress_admin;
SELECT register_event_type('Paid', 3, upcast => 'sign_it');
SET ROLE regress_reader;
SELECT register_event_type('Other');
SELECT type, schema_version, validate, upcast, upcast_owner = 'regress_admin' AS theirs
FROM event_types ORDER BY 1, 2;
SELECT version, schema_version, data, current_user FROM read_stream('a-1');
RESET ROLE;

-- Every read agrees, from the archive too, and raw gives what was written.
SELECT archive(streams => '{a-1}', max_count => 2);
SELECT schema_version, data FROM read_all(types => '{Paid}') WHERE stream = 'a-1' AND version = 2
UNION ALL SELECT schema_version, data FROM events WHERE stream = 'a-1' AND version = 2
UNION ALL SELECT schema_version, data FROM load('a-1') WHERE version = 2
UNION ALL SELECT schema_version, data FROM read_tagged('[{"tags": ["t"]}]');
SELECT version, schema_version, data FROM read_stream('a-1', raw => true);

-- A broken upcaster fails the reads that need it, and nothing else.
CREATE OR REPLACE FUNCTION public.sign_it(d jsonb) RETURNS jsonb LANGUAGE sql RETURN NULL::jsonb;
SELECT data FROM read_stream('a-1');
CREATE OR REPLACE FUNCTION public.sign_it(d jsonb) RETURNS jsonb LANGUAGE sql RETURN '[]'::jsonb;
SELECT data FROM read_stream('a-1');
CREATE OR REPLACE FUNCTION public.sign_it(d jsonb) RETURNS jsonb LANGUAGE sql
	RETURN jsonb_build_object('v', append('b-1', 'Other'));
SELECT data FROM read_stream('a-1');
CREATE OR REPLACE FUNCTION public.sign_it(d jsonb) RETURNS jsonb LANGUAGE plpgsql
	AS $$ BEGIN RESET ROLE; RETURN d; END $$;
SELECT data FROM read_stream('a-1');
DROP FUNCTION sign_it;
SELECT data FROM read_stream('a-1');
SELECT count(*) FROM read_stream('a-1', raw => true);
SELECT count(*) FROM read_stream('b-1');
SELECT append('a-1', 'Paid', '{"amount": 9}');

-- An event that an upcaster fails on parks its own key, and no other.
CREATE FUNCTION public.to_number(d jsonb) RETURNS jsonb LANGUAGE sql
	RETURN jsonb_build_object('n', (d->>'n')::int);
CREATE FUNCTION public.latest(s jsonb, e event) RETURNS jsonb LANGUAGE sql RETURN e.data;
SELECT append('n-1', 'Counted', '{"n": "one"}'), append('n-2', 'Counted', '{"n": "2"}');
SELECT register_event_type('Counted', 2, upcast => 'to_number');
SET search_path = public, event_store;
SELECT create_projection('counted', 'latest', categories => '{n}');
SELECT wait_for('counted', allow_parked => true);
SELECT key, state FROM counted;
SELECT key, data, sqlstate FROM dead_letters;
DROP TABLE counted;
DROP FUNCTION public.to_number, latest;

DROP EXTENSION event_store;
DROP FUNCTION to_cents;
DROP OWNED BY regress_admin, regress_reader;
DROP ROLE regress_admin, regress_reader;
