# A locked read model or a slow reducer holds up no other projection, and soon keeps only one worker.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node wait_until);

my $node = start_node('main', settings => q{search_path = 'public, event_store'});
my $admin = $node->session;
my $blocker = $node->session;

# The reducer of "slow" waits for the blocker. It has no lock timeout, like a remote call.
$admin->query(<<~'SQL');
	CREATE FUNCTION latest(s jsonb, e event) RETURNS jsonb RETURN e.data;
	CREATE FUNCTION stalling(s jsonb, e event) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = 0 AS $$
	BEGIN
		PERFORM pg_advisory_xact_lock_shared(1);
		RETURN e.data;
	END $$;
	SELECT create_projection('locked', 'latest', categories => '{a}', partitions => 64);
	SELECT create_projection('slow', 'stalling', categories => '{s}', partitions => 8);
	SELECT create_projection('other', 'latest', categories => '{b}');
	SELECT wait_for(name) FROM unnest('{locked, slow, other}'::text[]) name;
	SQL

sub waiting_workers
{
	return $admin->query(q{SELECT count(*) FROM pg_stat_activity
		WHERE backend_type = 'event_store worker' AND wait_event_type = 'Lock'});
}

sub other_gets_served
{
	$admin->query(q{SELECT append('b-1', 'T', jsonb_build_object('at', clock_timestamp()))});
	return $admin->sqlstate(q{SELECT wait_for('other', '20s')}) eq '00000';
}

$blocker->query('SELECT pg_advisory_lock(1)');
$admin->query(q{SELECT append('s-' || n, 'T') FROM generate_series(1, 100) n});
wait_until('the slow reducer has its workers', sub { waiting_workers() >= 3 });
ok(other_gets_served(), 'another projection is served beside a reducer that does not return');
is(waiting_workers(), 3, 'which has not got the last worker');
$blocker->query('SELECT pg_advisory_unlock(1)');
$admin->query(q{SELECT wait_for('slow')});

$blocker->query('BEGIN; LOCK TABLE locked IN SHARE MODE');
$admin->query(q{SELECT append('a-' || n, 'T') FROM generate_series(1, 1000) n});
my $failed = q{SELECT count(*) FROM checkpoints WHERE sqlstate = '55P03'};

# By then the turns that began before the first failure are over.
wait_until('four partitions have timed out', sub { $admin->query($failed) >= 4 });
my $most = 0;
wait_until(
	'another has',
	sub {
		my $waiting = waiting_workers();
		$most = $waiting if $waiting > $most;
		return $admin->query($failed) >= 5;
	});
cmp_ok($most, '<=', 1, 'a locked read model keeps one worker');
ok(other_gets_served(), 'and another projection is served');

$blocker->query('COMMIT');
$admin->query(q{SELECT wait_for('locked')});
is($admin->query('SELECT count(*) FROM locked'), 1000, 'it catches up once the lock is gone');

done_testing();
