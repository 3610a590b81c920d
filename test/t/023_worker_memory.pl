# A worker's memory and the checkpoints stay small, through many batches and through large events.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node);

my $node = start_node('main', settings => <<~'CONF');
	search_path = 'public, event_store'
	event_store.max_workers = 1
	event_store.batch_size = 1
	autovacuum = off
	CONF
my $main = $node->session;

$main->query(<<~'SQL');
	CREATE FUNCTION memory_in_use() RETURNS numeric RETURN (SELECT sum(total_bytes) FROM pg_backend_memory_contexts);

	CREATE TABLE counts (id text PRIMARY KEY, n int DEFAULT 0, pids int[], bytes numeric[]);
	CREATE FUNCTION tally(s counts, e event) RETURNS counts LANGUAGE plpgsql AS $$
	BEGIN
		IF e.type = 'Bad' THEN RAISE 'bad event'; END IF;
		IF e.position IN (501, 1001, 5001) THEN
			s.pids := s.pids || pg_backend_pid();
			s.bytes := s.bytes || memory_in_use();
		END IF;
		s.n := s.n + 1;
		RETURN s;
	END $$;
	INSERT INTO events (stream, type)
		SELECT CASE WHEN n % 5 = 0 THEN 'a-' || n ELSE 'a-good' END, CASE WHEN n % 5 = 0 THEN 'Bad' ELSE 'Good' END
		FROM generate_series(1, 5001) n;
	SELECT create_projection('counts', 'tally', categories => '{a}');
	SELECT wait_for('counts', '1 min', allow_parked => true)
	SQL
is($main->query('SELECT n, parked_keys FROM counts, projections'), '4001|1000', 'of 5,001 batches, 1,000 failed');
my ($same_worker, $growth) = split /[|]/, $main->query('SELECT pids[2] = pids[3], abs(bytes[3] - bytes[2]) FROM counts');
is($same_worker, 't', 'in one worker');

# The margin is for the caches that its other tasks fill, whenever they first run.
cmp_ok($growth, '<', 192 * 1024, 'whose memory is flat');
cmp_ok($main->query(q{SELECT pg_table_size('checkpoints')}), '<=', 160 * 1024, 'the checkpoints stay small unvacuumed');
$node->wait_for_query(q{SELECT n_tup_ins, n_tup_upd FROM pg_stat_user_tables WHERE relname = 'counts'}, '1|4000');
pass('autovacuum hears of the writes');

# Each row keeps its event, so 300 MB pass through the worker's states.
$main->query(<<~'SQL');
	ALTER SYSTEM SET event_store.batch_size = 1000000;
	SELECT pg_reload_conf();
	CREATE FUNCTION keep(s jsonb, e event) RETURNS jsonb RETURN s || e.data || jsonb_build_object('bytes', memory_in_use());
	SELECT append('big-' || n, 'T', jsonb_build_object('text', repeat('x', size)))
	FROM unnest(ARRAY[9000, 16 * 1024 * 1024 - 100] || array_fill(1024 * 1024, '{280}')) WITH ORDINALITY s (size, n);
	SELECT create_projection('big', 'keep', categories => '{big}');
	SELECT wait_for('big', '1 min')
	SQL
is( $main->query(q{SELECT count(*), sum(octet_length(state->>'text')) FROM big}),
	'282|' . (9000 + 296 * 1024 * 1024 - 100),
	'whatever was accepted is projected');
my $peak = $main->query(q{SELECT max((state->'bytes')::numeric) FROM big});
cmp_ok($peak, '<', 200 * 1024 * 1024, 'in bounded memory');

done_testing();
