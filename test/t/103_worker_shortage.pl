# Templates, no free worker slot, and what an idle store costs.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use Time::HiRes qw(sleep time);

use EventStore::Test qw(start_node wait_until);

plan skip_all => 'needs /proc' if !-e "/proc/$$/status";

my $node = start_node('main', settings => <<~'CONF');
	search_path = 'public, event_store'
	max_logical_replication_workers = 0
	max_worker_processes = 2
	max_parallel_workers = 2
	CONF
my $WORKERS = q{pg_stat_activity WHERE backend_type = 'event_store worker'};
my $LAUNCHER = q{SELECT pid FROM pg_stat_activity WHERE application_name = 'event_store launcher'};

# How often the launcher wakes in a while. Only a stretch of time can show that nothing happens.
sub launcher_wakings
{
	my ($seconds) = @_;
	my $status = '/proc/' . $node->query($LAUNCHER) . '/status';
	my $switches = sub { (slurp_file($status) =~ /^voluntary_ctxt_switches:\s*(\d+)/m)[0] };
	my $before = $switches->();

	sleep($seconds);
	return $switches->() - $before;
}

$node->query(<<~'SQL', dbname => 'template1');
	CREATE EXTENSION event_store;
	CREATE FUNCTION latest(s jsonb, e event) RETURNS jsonb RETURN e.data;
	SELECT create_projection('p', 'latest'), append('a-1', 'T');
	SELECT wait_for('p');
	SQL
$node->query("CREATE DATABASE $_") for qw(one two three);
$node->query(q{SELECT append('a-2', 'T')}, dbname => $_) for qw(one two three);
$node->wait_for_query('SELECT count(*) FROM p', 2, dbname => $_) for qw(one two three);
pass('a store in template1 can be copied, and the copies share the one slot');

# A parallel query takes that slot.
$node->query('ALTER SYSTEM SET event_store.max_workers = 0; SELECT pg_reload_conf()');
$node->wait_for_query("SELECT count(*) FROM $WORKERS", 0);
my $hog = $node->session;
$hog->query(<<~'SQL');
	SELECT set_config(name, 'on', false) FROM pg_settings
	WHERE name IN ('force_parallel_mode', 'debug_parallel_query')
	SQL

# A worker has its slot for longer than pg_stat_activity shows it. A query that gets none sleeps itself.
wait_until(
	'a parallel worker has the slot',
	sub {
		$hog->start('SELECT pg_sleep(3600)');
		my $sleeper = wait_until('the query sleeps',
			sub { $node->query(q{SELECT backend_type FROM pg_stat_activity WHERE wait_event = 'PgSleep'}) });
		return 1 if $sleeper eq 'parallel worker';
		$node->query('SELECT pg_cancel_backend(' . $hog->pid . ')');
		$hog->finish;
		return 0;
	});
$node->query('ALTER SYSTEM RESET event_store.max_workers; SELECT pg_reload_conf()');
$node->query(q{SELECT append('a-3', 'T')}, dbname => 'one');
$node->wait_for_query(q{SELECT finding FROM health('0') WHERE problem ~ 'max_worker_processes is 2'},
	'no_worker', dbname => 'one');
pass('health() names the shortage');
ok(wait_until('the launcher slows down', sub { launcher_wakings(1) <= 4 }), 'the launcher backs off');
$node->query('DROP DATABASE two');

$node->query('SELECT pg_cancel_backend(' . $hog->pid . ')');
$hog->finish;
$node->wait_for_query('SELECT count(*) FROM p', 3, dbname => 'one');
pass('work resumes unprompted once the slot is free');

$node->query(q{SELECT append('a-4', 'T')}, dbname => 'one');
$node->wait_for_query('SELECT count(*) FROM p', 4, dbname => 'one');

# This spares us the ten seconds after which it would leave.
$node->wait_for_query("SELECT bool_or(state = 'idle' AND state_change < now() - interval '1.2s') FROM $WORKERS");
$node->query("SELECT pg_terminate_backend(pid) FROM $WORKERS");
$node->wait_for_query("SELECT count(*) FROM $WORKERS", 0);
ok(wait_until('the launcher sleeps', sub { launcher_wakings(1) == 0 }), 'with no workers, nothing wakes');
unlike(slurp_file($node->logfile), qr/WARNING|FATAL(?!.*parallel worker)|event_store.*exit code/, 'the log has nothing alarming');

# No process can connect to a database that has lost this file.
my $version_file =
  $node->data_dir . '/base/' . $node->query(q{SELECT oid FROM pg_database WHERE datname = 'three'}) . '/PG_VERSION';
my $failed_starts = sub { scalar(() = slurp_file($node->logfile) =~ /FATAL: .* is not a valid data directory/g) };

$node->stop;
unlink $version_file or die "cannot remove $version_file: $!\n";
my $started_at = time;
$node->start;
wait_until('five workers have failed to start', sub { $failed_starts->() >= 5 });
cmp_ok(time - $started_at, '>=', 0.25 + 0.5 + 1 + 2, 'the pause after each doubles');

done_testing();
