# Leases across a crash, a restore and a failover.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node);

# Nothing but a commit or a receive may flush WAL.
my $node = start_node('main', allows_streaming => 1, settings => <<~'CONF');
	search_path = 'event_store, public'
	wal_writer_delay = 10s
	wal_writer_flush_after = 1GB
	bgwriter_lru_maxpages = 0
	autovacuum = off
	event_store.max_workers = 0
	CONF

# Returns the receipt, and the positions.
sub take
{
	my ($where, $count, %options) = @_;

	return split /[|]/, $where->query(<<~"SQL", %options);
		SELECT max(receipt::text), string_agg(position::text, ' ')
		FROM receive('s', $count, lease => '1 hour')
		SQL
}

sub crash
{
	$node->stop('immediate');
	$node->start;
	return;
}

$node->query(<<~'SQL');
	CREATE TABLE public.effects (what text);
	SELECT count(append('a-1', 'T')) FROM generate_series(1, 4);
	SELECT create_subscription('s');
	SQL

# The WAL writer may flush a lease all the same, so a crash cannot show that its commit did not.
my $session = $node->session;

sub commit_is_flushed
{
	my ($sql) = @_;
	my ($before_commit) = $session->query("BEGIN; $sql; SELECT pg_current_wal_insert_lsn()") =~ /(.*)\z/;

	return $session->query("COMMIT; SELECT pg_current_wal_flush_lsn() > '$before_commit'") eq 't';
}

my $receive = q{SELECT count(*) FROM receive('s', 1, lease => '1 microsecond')};
my $write = q{INSERT INTO effects VALUES ('x')};
ok((grep { !commit_is_flushed($receive) } 1 .. 3), 'a receive alone does not wait for the disk');
is($session->query('SHOW synchronous_commit'), 'on', 'and leaves the setting as it was');
ok(commit_is_flushed("$write; $receive"), 'after another write it does');
ok(commit_is_flushed("$receive; $write"), 'and before one');
ok(commit_is_flushed("$receive; $write; $receive"), 'and around one');
ok(commit_is_flushed(q{SELECT ack(receipt) FROM receive('s', 1)}), 'and with its ack');
$session->quit;

my ($receipt, $positions) = take($node, 1);
$node->query($write);
crash();
is(scalar(() = take($node, 1)), 0, 'a lease that reached the disk holds after a crash');
is($node->sqlstate("SELECT ack('$receipt')"), '00000', 'and can be acknowledged');

$node->query(q{SET synchronous_commit = off; SELECT append('a-1', 'T')});
($receipt, $positions) = take($node, 10);
like($positions, qr/\A3 4 \d+\z/, 'receive returns an asynchronous commit');
crash();
is('3 4 ' . $node->query('SELECT head()'), $positions, 'which a crash can no longer undo');

# Whether or not the lease was lost, the events are processed once.
my ($second) = take($node, 10);
is(join(' ', map { $node->sqlstate("SELECT ack('$_')") } $receipt, $second // ()),
	$second ? 'VE008 00000' : '00000', 'exactly one receipt for them is good');

$node->query(<<~'SQL');
	SELECT create_subscription('s', max_attempts => 1);
	SELECT append('bad-1', 'T');
	SELECT nack(receipt, position, 'no good') FROM receive('s');
	SELECT append('a-1', 'T'), append('bad-1', 'T'), append('a-1', 'T');
	SQL
($receipt, my $leased) = take($node, 1);
$node->query($write);

my $dump = $node->basedir . '/dump';
$node->query('CREATE DATABASE restored');
$node->command_ok([ qw(pg_dump --format=custom), "--file=$dump", 'postgres' ], 'dump');
$node->command_ok([ qw(pg_restore --exit-on-error --dbname=restored), $dump ], 'restore');
my $restored = $node->session(dbname => 'restored');
is($restored->sqlstate("SELECT ack('$receipt')"), 'VE008', 'a restored copy has no leases');
my ($restored_receipt, $again) = take($restored, 10);
is($again, "$leased " . ($leased + 2), 'and goes on where the original was, without its parked stream');
$restored->query("SELECT ack('$restored_receipt'), append('a-1', 'T')");
cmp_ok((take($restored, 10))[1], '>', $leased + 2**26, 'and then with new events');

$node->backup('backup');
my $standby = EventStore::Test::Node->new('standby');
$standby->init_from_backup($node, 'backup', has_streaming => 1);
$standby->start;
is($standby->query('SELECT status, lag_events, parked_keys, leases FROM subscriptions'),
	'running|3|1|1', 'a standby shows the subscription');
is($standby->query('SELECT last_position, error FROM leases, dead_letters'),
	"$leased|no good", 'its lease and its dead letter');
is($standby->sqlstate("SELECT $_"), '25006', 'but refuses ' . s/[(].*//r)
  for q{receive('s')}, "ack('$receipt')", q{seek('s', 0)};

$standby->promote;
is($standby->sqlstate("SELECT ack('$receipt')"), '00000', 'a receipt is good after a failover');
is((take($standby, 10))[1], $leased + 2, 'and the subscription goes on');

done_testing();
