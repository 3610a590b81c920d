# What wakes a waiting receive, what it leaves alone meanwhile, and notifications.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node wait_until);

my $node = start_node('main', allows_streaming => 1, settings => <<~'CONF');
	search_path = 'event_store, public'
	synchronous_commit = local
	autovacuum = off
	CONF
my ($waiter, $other, $admin) = map { $node->session } 1 .. 3;

sub start_waiting
{
	$waiter->start(q{SELECT position, attempt, receipt FROM receive('s', 1, wait => '1 hour')});
	$node->wait_until_blocked($waiter);
	return;
}

sub gets
{
	my ($expected, $what) = @_;
	my ($position, $attempt, $receipt) = split /[|]/, $waiter->finish->{output};

	is("$position#$attempt", $expected, $what);
	$waiter->query("SELECT ack('$receipt')");
	return;
}

sub lease_next
{
	$admin->query(q{SELECT append('a-1', 'T')});
	return $other->query(q{SELECT receipt FROM receive('s', 1, lease => '1 hour')});
}

$admin->query(q{SELECT create_subscription('s', '{a}')});
start_waiting();

# Until it sleeps, it may be waiting for a worker to let go of the partition.
$node->wait_for_query(<<~"SQL", '0|t');
	SELECT (SELECT count(*) FROM pg_locks l WHERE l.pid = a.pid AND locktype = 'advisory'),
		backend_xmin IS NULL
	FROM pg_stat_activity a WHERE pid = @{[ $waiter->pid ]} AND wait_event_type = 'Extension'
	SQL
pass('a waiting receive holds no lock of ours, and no snapshot');
$admin->query(q{SELECT append('a-1', 'T')});
gets('1#1', 'a commit wakes it');

my $receipt = lease_next();
$admin->query(q{SELECT append('a-1', 'T')});
start_waiting();
$other->query("SELECT ack('$receipt')");
gets('3#1', q{so does another's ack});

$receipt = lease_next();
start_waiting();
$other->query("SELECT extend_lease('$receipt', '100ms')");
gets('4#2', 'and a lease that runs out');

$receipt = lease_next();
start_waiting();
$other->query("SELECT nack('$receipt', 5)");
gets('5#2', 'and the end of a back-off');

for my $case ([ 6, 'ROLLBACK' ], [ 7, 'ROLLBACK TO before' ])
{
	my ($position, $ending) = @{$case};

	$other->query('BEGIN; SAVEPOINT before');
	lease_next();
	start_waiting();
	$other->query($ending);
	gets("$position#1", "and $ending of a receive");
}
$other->query('COMMIT');

start_waiting();
$admin->query(q{SELECT pause('s'); SELECT append('a-1', 'T')});
$node->wait_until_blocked($waiter);
$admin->query(q{SELECT resume('s')});
gets('8#1', 'it lets pause through, and resume wakes it');

start_waiting();
$admin->query(q{SELECT drop_subscription('s')});
is($waiter->finish->{sqlstate}, '42704', 'a drop ends it');

$admin->query(q{SELECT create_subscription('s', '{a}', after => head())});
start_waiting();
$admin->query('SELECT pg_cancel_backend(' . $waiter->pid . ')');
is($waiter->finish->{sqlstate}, '57014', 'and so does a cancel');

$waiter->query('BEGIN ISOLATION LEVEL REPEATABLE READ');
start_waiting();
$admin->query(q{SELECT append('a-1', 'T')});
is($waiter->finish->{output}, '', 'it gives up once its snapshot is too old to show what is new');
$waiter->query('COMMIT; SELECT ack(receipt) FROM receive(\'s\')');

# A consumer's rows are rewritten for each batch, while somebody waits all along.
# The snapshot of a worker that is slow to get the processor would keep them from being pruned.
$admin->query('ALTER SYSTEM SET event_store.max_workers = 0; SELECT pg_reload_conf()');
$node->wait_for_query('SELECT workers FROM worker_status', 0);
start_waiting();
$admin->query(<<~'SQL');
	SELECT count(append('busy-' || n % 50, 'T')) FROM generate_series(1, 3000) n;
	SELECT create_subscription('busy', '{busy}', partitions => 2);
	SQL
$node->wait_for_query(q{SELECT count(*) FROM pg_stat_activity WHERE backend_xmin IS NOT NULL}, 1);
$admin->query(qq{SELECT ack(receipt) FROM receive('busy', 1);\n} x 3000);
is($admin->query(q{SELECT lag_events FROM subscriptions WHERE name = 'busy'}), 0, '3,000 batches');
cmp_ok($admin->query(q{SELECT pg_relation_size('checkpoints') + pg_relation_size('partition_leases')}),
	'<', 20 * 8192, 'leave the tables small, with no vacuum');
$admin->query(q{SELECT drop_subscription('s')});
$waiter->finish;
$admin->query('ALTER SYSTEM RESET event_store.max_workers; SELECT pg_reload_conf()');

my $listener = $node->session;

sub notifications
{
	my $count = 0;

	wait_until(
		'a notification comes',
		sub { $count = () = $listener->query('SELECT') =~ /"New mail" with payload "mail"/g });
	return $count;
}

$listener->query('LISTEN "New mail"');
$admin->query(q{SELECT create_subscription('mail', '{mail}', notify_channel => 'New mail')});

# A commit that waits for a standby keeps its locks, among them the one that NOTIFY takes.
$admin->query(q{CREATE TABLE public.unrelated (); ALTER SYSTEM SET synchronous_standby_names = 'absent'; SELECT pg_reload_conf()});
$node->wait_for_query('SHOW synchronous_standby_names', 'absent');
$admin->query('CHECKPOINT');    # it is the checkpointer that puts the setting into effect
$other->start(<<~'SQL');
	BEGIN; SET LOCAL synchronous_commit = on; INSERT INTO unrelated DEFAULT VALUES; NOTIFY other; COMMIT;
	SQL
$node->wait_for_query(q{SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'}, 1);
is($admin->sqlstate(q{SET lock_timeout = '10s';} . qq{SELECT append('mail-1', 'T');\n} x 200),
	'00000', 'writers commit while the lock of NOTIFY is taken');
$node->wait_for_query(<<~'SQL', 1);
	SELECT count(*) FROM pg_locks WHERE classid = 'pg_database'::regclass AND objid = 0 AND NOT granted
	SQL
$admin->query('SELECT pg_cancel_backend(' . $other->pid . ')');
$other->finish;
$admin->query('ALTER SYSTEM RESET synchronous_standby_names; SELECT pg_reload_conf()');
cmp_ok(notifications(), '<', 5, 'a worker waits for it, and notifies for many commits at once');

$other->query(q{SELECT count(*) FROM receive('mail', 200, lease => '1 hour')});
$listener = $node->session;
$listener->query('LISTEN "New mail"');
$other->query(q{SELECT extend_lease(receipt, '200ms') FROM partition_leases WHERE receipt IS NOT NULL});
ok(notifications(), 'it notifies again when a lease runs out');

done_testing();
