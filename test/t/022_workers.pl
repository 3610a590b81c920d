# The launcher and its workers: idling, being ended, losing what they need, and being too few.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node);

my $SETTINGS = "search_path = 'public, event_store'\nautovacuum = off\nmax_logical_replication_workers = 0";
my $WORKERS = q{pg_stat_activity WHERE backend_type = 'event_store worker'};
my $COUNTS = <<~'SQL';
	CREATE TABLE counts (id text PRIMARY KEY, n int NOT NULL DEFAULT 0);
	CREATE FUNCTION tally(s counts, e event) RETURNS counts LANGUAGE sql RETURN ROW(s.id, s.n + 1)::counts;
	SELECT create_projection('counts', 'tally', categories => '{a}');
	SQL

# This server idles while the other is tested. Its housekeeping ends a second after the last append.
my $idle = start_node('idle', settings => $SETTINGS);
my $observer = $idle->session;
$observer->query("$COUNTS SELECT append('a-1', 'T'); SELECT wait_for('counts')");
my $node = start_node('main', settings => "$SETTINGS\nevent_store.max_workers = 2\nmax_worker_processes = 3");
my $main = $node->session;
$idle->wait_for_query('SELECT settled_position, position FROM marker, stored_seals', '1|1');
$idle->wait_for_query(
	"SELECT every(state = 'idle' AND state_change < now() - interval '1.2s') IS NOT FALSE FROM $WORKERS");
my $written = 'SELECT pg_current_wal_insert_lsn(), pg_current_snapshot()';
$observer->query($written);
my $written_before = $observer->query($written);

# Polls, since wait_for would prompt the workers.
sub append_is_applied
{
	my ($description, %options) = @_;
	my $version = $node->query(q{SELECT append('a-1', 'T')}, %options);

	$node->wait_for_query('SELECT n FROM counts', $version, %options);
	return pass($description);
}

$main->query($COUNTS);
append_is_applied('an append starts a worker');
for my $types (q{'event_store worker'}, q{'event_store launcher'}, q{'event_store worker', 'event_store launcher'})
{
	$node->wait_for_query(q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'event_store launcher'}, 1);
	$main->query("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE backend_type IN ($types)");
	append_is_applied("work resumes after the end of $types");
}

$main->query(<<~'SQL');
	CREATE ROLE keeper SUPERUSER;
	CREATE FUNCTION keep(s jsonb, e event) RETURNS jsonb LANGUAGE sql RETURN s;
	SET ROLE keeper;
	SELECT create_projection('documents', 'keep', categories => '{a}');
	RESET ROLE;
	ALTER TABLE documents OWNER TO postgres
	SQL
for my $case (
	[ 'DROP FUNCTION keep', 'CREATE FUNCTION keep(s jsonb, e event) RETURNS jsonb RETURN s', 'function public.keep(' ],
	[ 'ALTER TABLE documents RENAME state TO s', 'ALTER TABLE documents RENAME s TO state', 'not a table of doc' ],
	[
		'CREATE TABLE other (LIKE documents INCLUDING ALL); DROP TABLE documents',
		'ALTER TABLE other RENAME TO documents',
		'table public.documents'
	])
{
	my ($break, $mend, $reason) = @$case;

	$main->query(q{SELECT wait_for('documents');} . $break);
	append_is_applied("$break: other projections go on");
	like($main->run(q{SELECT wait_for('documents')})->{messages}, qr/VE007.*has failed.*\Q$reason/s, 'it says why');
	$main->query("$mend; SELECT resume('documents'); SELECT wait_for('documents')");
	is($main->query(q{SELECT version = stream_version(key) FROM documents}), 't', 'and can be resumed');
}

# Six databases share two workers. Two of them always have work, and one is a template.
my @databases = map { "store_$_" } 1 .. 5;
for my $dbname (@databases)
{
	$main->query("CREATE DATABASE $dbname STRATEGY file_copy");
	$node->query("CREATE EXTENSION event_store; $COUNTS", dbname => $dbname);
}
$main->query('ALTER DATABASE store_5 IS_TEMPLATE true');
$node->query(<<~'SQL', dbname => $_) for @databases[ 0, 1 ];
	CREATE FUNCTION crawl(e event) RETURNS void LANGUAGE sql AS 'SELECT pg_sleep(0.05)';
	SELECT append('slow-1', 'T') FROM generate_series(1, 5000);
	SELECT create_projection('crawling', handler => 'crawl', categories => '{slow}')
	SQL
append_is_applied("$_ gets its turn", dbname => $_) for reverse 'postgres', @databases;
cmp_ok($main->query("SELECT count(*) FROM $WORKERS"), '<=', 2, 'within event_store.max_workers');

# The launcher itself takes the only slot.
$main->quit;
$node->append_conf('postgresql.conf', 'max_worker_processes = 1');
$node->restart;
is($node->sqlstate(q{SELECT append('a-1', 'T'); SELECT wait_for('counts', '300 ms')}),
	'VE007', 'with no free slot, appends succeed and wait_for times out');
$node->append_conf('postgresql.conf', 'max_worker_processes = 2');
$node->restart;
$node->wait_for_query(q{SELECT n = stream_version('a-1') FROM counts});
pass('with one, the backlog is found unprompted');
$node->stop;

$idle->wait_for_query("SELECT count(*) FROM $WORKERS", 0);
is($observer->query($written), $written_before, 'an idle store writes no WAL, up to when its workers have left');
$observer->query(q{SELECT append('a-1', 'T')});
$idle->wait_for_query('SELECT n FROM counts', 2);
pass('the next append brings one back');

done_testing();
