# What one projection's trouble, or somebody's long transaction, costs the rest.
use strict;
use warnings FATAL => 'all';

use Bench qw(compare expect run_seconds seconds_taken);
use Bench::Database;

sub database_with
{
	my ($projections) = @_;
	my $database = Bench::Database->new('event_store');

	$database->query(<<~"SQL");
		SET search_path = public, event_store;
		CREATE FUNCTION latest(s jsonb, e event) RETURNS jsonb RETURN e.data;
		CREATE PROCEDURE round_trips(count int) LANGUAGE plpgsql AS \$\$
		BEGIN
		  FOR i IN 1..count LOOP
		    PERFORM event_store.append('b-' || gen_random_uuid(), 'T');
		    COMMIT;
		    PERFORM event_store.wait_for('timed', '5 min');
		    COMMIT;
		  END LOOP;
		END \$\$;
		SELECT create_projection('timed', 'latest', categories => '{b}');
		$projections
		SQL
	return $database;
}

sub round_trip_ms
{
	my ($database, $count) = @_;
	my $session = $database->session;

	$session->query('SET synchronous_commit = off');
	return 1000 * seconds_taken(sub { $session->query("CALL round_trips($count)") }) / $count;
}

sub beside_64_partitions
{
	my ($is_locked) = @_;
	my $database =
	  database_with(q{SELECT create_projection('wide', 'latest', categories => '{a}', partitions => 64);});
	my $holder = $database->session;

	$holder->query(q{SELECT event_store.wait_for('wide')});
	$holder->query('BEGIN; LOCK TABLE wide IN SHARE MODE') if $is_locked;
	$database->query(q{SELECT event_store.append('a-' || n, 'T') FROM generate_series(1, 1000) n});

	my $ms = round_trip_ms($database, 1000 * run_seconds());
	$holder->query('COMMIT') if $is_locked;
	$holder->query(q{SELECT event_store.wait_for('wide')});
	expect('rows of the wide projection', $holder->query('SELECT count(*) FROM wide'), 1000);
	return $ms;
}

compare('Append and wait_for, beside a read model of 64 partitions',
	unit => 'ms',
	contenders => [ 'free' => sub { beside_64_partitions(0) }, 'locked' => sub { beside_64_partitions(1) } ],
	targets => [ { of => 'locked', to => 'free', at_most => 1.5 } ]);

sub under_old_snapshot
{
	my ($earlier_batches) = @_;
	my $database = database_with('');
	my $holder = $database->session;
	my $count = 1000 * run_seconds();

	$holder->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	round_trip_ms($database, $earlier_batches);

	my $ms = round_trip_ms($database, $count);
	expect('rows', $database->query('SELECT count(*) FROM timed'), $earlier_batches + $count);
	return $ms;
}

compare('Append and wait_for, under an old snapshot',
	unit => 'ms',
	rounds => 1,
	contenders => [
		'at first' => sub { under_old_snapshot(100) },
		'after 30,000 batches' => sub { under_old_snapshot(30_000) },
	],
	targets => [ { of => 'after 30,000 batches', to => 'at first', at_most => 1.2 } ]);
