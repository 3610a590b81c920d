# While a synchronous standby is down, nothing that it lacks is acknowledged or handed out.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node);

my $primary = start_node('primary', allows_streaming => 1, settings => "search_path = 'public, event_store'");
$primary->query(<<~'SQL');
	CREATE EXTENSION event_store_message_db;
	CREATE FUNCTION bill(e event) RETURNS void LANGUAGE sql
		BEGIN ATOMIC SELECT head();
		SELECT append('bill-1', 'Billed', jsonb_build_object('scan', repeat('x', 100000)), tags => '{bill}'); END;
	SELECT create_projection('billing', handler => 'bill', categories => '{order}'), pause('billing');
	SELECT create_subscription('mailer', categories => '{bill}'), protect('Joined', '{name}');
	SELECT append('order-1', 'Placed'), append('user-1', 'Joined', '{"name": "A"}'), append('old-1', 'Met')
	SQL
$primary->backup('base');

sub start_standby
{
	my ($name) = @_;
	my $node = EventStore::Test::Node->new($name);

	$node->init_from_backup($primary, 'base', has_streaming => 1);
	$node->start;
	return $node;
}

sub set_standby_names
{
	my ($names) = @_;

	$primary->append_conf('postgresql.conf', "synchronous_standby_names = '$names'");
	$primary->reload;
	return;
}

# Returns the session, which waits for the standby. Fails the test if the query ends instead.
sub start_waiting
{
	my ($query, $name) = @_;
	my $session = $primary->session;
	my $pid = $session->pid;

	$session->start($query);
	$primary->wait_until_blocked($session);
	is($primary->query("SELECT wait_event FROM pg_stat_activity WHERE pid = $pid"), 'SyncRep', $name);
	return $session;
}

sub cancel
{
	my ($session) = @_;

	$primary->query('SELECT pg_cancel_backend(' . $session->pid . ')');
	return $session->finish;
}

my ($standby, $other) = map { start_standby($_) } qw(standby other);
set_standby_names('standby');
$primary->wait_for_query(q{SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'sync'}, 1);
my $safe = $primary->query(q{SELECT FROM append('safe-1', 'Met'); SELECT position FROM read_stream('safe-1')});
$other->wait_for_query('SELECT head()', $safe);
$standby->stop;

# A handler's appends commit without waiting.
$primary->query(q{SET synchronous_commit = local; SELECT resume('billing')});
$primary->wait_for_query(q{SELECT stream_version('bill-1')}, 1);
for my $read (
	'SELECT * FROM read_all()',
	'SELECT * FROM read_all(backward => true, max_count => 1)',
	'SET synchronous_commit = off; SELECT * FROM read_all()',
	'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT * FROM read_all()',
	q{SELECT * FROM read_tagged('[{"tags": ["bill"]}]')},
	q{SELECT * FROM receive('mailer')},
	q{SELECT * FROM message_store.get_category_messages('bill')},
	'SELECT head()',
	'SELECT position_at(now())',
	'SELECT * FROM seal()')
{
	is(cancel(start_waiting($read, "waits: $read"))->{sqlstate}, '57014', 'and can be cancelled');
}

# The event is larger than any buffer, so it would reach the file as soon as it was let out.
for my $read ('read_all()', q{read_tagged('[{"tags": ["bill"]}]')}, q{receive('mailer')},
	q{message_store.get_category_messages('bill')})
{
	my $file = $primary->basedir . '/rows';
	my $session = start_waiting("COPY (SELECT * FROM $read) TO '$file'", "waits: $read");

	is(-s $file || 0, 0, 'before the rows leave');
	cancel($session);
}
is($primary->query("SELECT count(*) FROM read_all(through => $safe)"), 4, 'what the standby has can be read');
$other->wait_for_query(q{SELECT stream_version('bill-1')}, 1);
is($other->query('SELECT head()'), $safe, 'the feed of another standby goes no further');

my $append = q{SELECT append('a-1', 'Put', id => '00000000-0000-4000-8000-000000000001')};
for my $write ($append, q{SELECT close_stream('safe-1')}, q{SELECT delete_stream('old-1')}, q{SELECT forget('user-1')})
{
	cancel(start_waiting($write, "waits: $write"));
	cancel(start_waiting($write, 'and so does its retry'));
}

my $reader = start_waiting('SELECT head()', 'a reader waits');
ok($primary->stop('fast'), 'but does not hold up a shutdown');
$primary->start;
$reader = start_waiting(q{SELECT count(*) FROM read_all(categories => '{bill, a}')}, 'a restart makes nothing durable');
my $retry = start_waiting($append, 'nor does it for a retry');

$standby->start;
is($reader->finish->{output}, 2, 'the reader goes on when the standby is back');
is($retry->finish->{output}, 1, 'and so does the retry');
my $position = $primary->query(q{SELECT position FROM read_stream('a-1')});
$standby->stop;

$primary->query(q{SET synchronous_commit = local; SELECT append('lost-1', 'Met')});
$reader = start_waiting('SELECT head()', 'a reader waits for an event that was committed locally');
set_standby_names('');
cmp_ok($reader->finish->{output}, '>', $position, 'until the standby is given up');
$primary->stop('immediate');

$standby->start;
$standby->promote;
is($standby->query(q{SELECT position FROM read_stream('a-1')}), $position, 'the retried event outlasts a failover');
is($standby->query(q{SELECT wait_for('billing'); SELECT count(*) FROM read_all(categories => '{bill}')}),
	"\n1", "and so does the handler's");

done_testing();
