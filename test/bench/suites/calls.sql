-- The store of calls.pl, which has 1,000 streams of 20 events, and then its statements. Each can be
-- repeated, so a function that uses something up is timed along with what makes it.
ALTER DATABASE :DBNAME SET search_path = public, event_store;
SET search_path = public, event_store;

CREATE TABLE totals (stream text PRIMARY KEY, total numeric NOT NULL DEFAULT 0);
CREATE FUNCTION total(s totals, e event) RETURNS totals LANGUAGE sql
	RETURN ROW(s.stream, s.total + (e.data->>'amount')::numeric)::totals;
CREATE FUNCTION latest(s jsonb, e event) RETURNS jsonb LANGUAGE sql RETURN nullif(e.data, '{}');
CREATE FUNCTION new_name(category text) RETURNS text LANGUAGE sql
	RETURN category || '-' || gen_random_uuid();

SELECT create_projection('totals', 'total', categories => '{account}');
SELECT create_projection('inline', 'latest', categories => '{inline}', mode => 'inline');
SELECT create_projection('small', 'latest', categories => '{small}');
SELECT create_projection('failing', 'latest', categories => '{failing}');
SELECT create_subscription('reader', categories => '{account}', max_attempts => 1000);
SELECT create_subscription('seeker', categories => '{account}');
SELECT append('small-1', 'T', '{"a": 1}', tags => '{one}');
SELECT protect('Personal', '{name}');
SELECT save_snapshot('account-1', 15, '{}');
SELECT wait_for('totals');
SELECT seal();

-- call: SELECT 1, the floor
SELECT 1
-- call: category, make_event
SELECT category('a-1'), make_event('a-1', 'T')
-- call: stream_version
SELECT stream_version('account-1')
-- call: read_stream, 20 events
SELECT * FROM read_stream('account-1')
-- call: read_all, 20 events
SELECT * FROM read_all(5000, 20)
-- call: read_tagged, 1 event
SELECT * FROM read_tagged('[{"tags": ["one"]}]')
-- call: head
SELECT head()
-- call: position_at
SELECT position_at('2000-01-01')
-- call: load, a snapshot and 5 events
SELECT * FROM load('account-1')
-- call: state, 20 events
SELECT state('totals', 'account-1')
-- call: verify, the first 1,000 events
SELECT * FROM verify(1000)
-- call: seal
SELECT * FROM seal()
-- call: append
SELECT append('other-1', 'T')
-- call: append, with an inline projection
SELECT append(new_name('inline'), 'T', '{"a": 1}')
-- call: append_batch of 2
SELECT append_batch('other-1', '[{"type": "T"}, {"type": "T"}]')
-- call: append_streams to 2
SELECT * FROM append_streams('[{"stream": "other-1", "events": [{"type": "T"}]},
	{"stream": "other-2", "events": [{"type": "T"}]}]')
-- call: append_if
SELECT append_if('[{"stream": "other-1", "type": "T", "tags": ["x"]}]', '[{"tags": ["y"]}]')
-- call: INSERT into events
INSERT INTO events (stream, type) VALUES ('other-1', 'T')
-- call: append, stream_erasures, save_snapshot
SELECT save_snapshot('other-3', append('other-3', 'T'), '{}', erasures => stream_erasures('other-3'))
-- call: append, close_stream
SELECT append(name, 'T'), close_stream(name) FROM new_name('other') name
-- call: append, delete_stream
SELECT append(name, 'T'), delete_stream(name) FROM new_name('other') name
-- call: append, forget
SELECT append(name, 'Personal', '{"name": "x"}'), forget(name) FROM new_name('other') name
-- call: wait_for
SELECT wait_for('totals')
-- call: append, catch_up
SELECT append('small-2', 'T', '{"a": 1}'), catch_up('small')
-- call: append, catch_up, skip
SELECT skip('failing', position) FROM (
	SELECT position, catch_up('failing') FROM append_streams(jsonb_build_array(jsonb_build_object(
		'stream', new_name('failing'), 'events', '[{"type": "T"}]'::jsonb))) OFFSET 0) failed
-- call: pause, resume, retry
SELECT pause('small'), resume('small'), retry('small')
-- call: rebuild_key
SELECT rebuild_key('totals', 'account-1')
-- call: rebuild
SELECT rebuild('small')
-- call: create_projection, drop_projection
SELECT create_projection('brief', 'latest', categories => '{none}'), drop_projection('brief')
-- call: receive of 1, ack
SELECT ack(receipt) FROM receive('reader', 1)
-- call: receive of 1, extend_lease, nack
SELECT extend_lease(receipt, '1 min'), nack(receipt, position, retry_after => '0')
FROM receive('reader', 1)
-- call: lock_stream
SELECT lock_stream('account-1')
-- call: lock_state
SELECT lock_state('totals', 'account-1')
-- call: set_timer, cancel_timer
SELECT set_timer('account-1', 'a', now() + '1 day', 'T'), cancel_timer('account-1', 'a')
-- call: seek
SELECT seek('seeker', 100)
-- call: create_subscription, drop_subscription
SELECT create_subscription('brief'), drop_subscription('brief')
-- call: register_event_type
SELECT register_event_type('Checked', validate => '$.a > 0')
-- call: protect, unprotect
SELECT protect('Brief', '{a}'), unprotect('Brief', '{a}')
-- call: archive of 1
SELECT archive(categories => '{account}', max_count => 1)
-- call: set_archive_policy, drop_archive_policy
SELECT set_archive_policy('none', '1 year'), drop_archive_policy('none')
-- call: grant_access, revoke_access
SELECT grant_access('pg_signal_backend', 'read'), revoke_access('pg_signal_backend')
-- call: wrap, unwrap
SELECT unwrap(wrap('1'))
-- call: to_cloud_event, from_cloud_event
SELECT from_cloud_event(to_cloud_event(make_event('a-1', 'T')))
-- call: imported_position, imported_cursor
SELECT imported_position('none', 1), imported_cursor('none', 1)
-- call: reset_stats
SELECT reset_stats()
-- call: health
SELECT * FROM health()
