# Reads that wait for an event, and appends that wait for a stream.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node);

my $node = start_node('main', settings => 'search_path = event_store');
my ($reader, $slow, $fast) = map { $node->session } 1 .. 3;

# The wait is longer than the test's patience, so only a wake-up ends it.
sub start_waiting
{
	my ($filter) = @_;
	my $head = $fast->query('SELECT head()');

	$reader->start("SELECT string_agg(stream, ' ') FROM read_all($head, wait => '1 hour', $filter)");
	$node->wait_until_blocked($reader);
	return;
}

start_waiting('categories => NULL');
$fast->query(q{SELECT append('a-1', 'T')});
is($reader->finish->{output}, 'a-1', 'the first append ever wakes a reader');

start_waiting(q{categories => '{a}', types => '{Wanted}'});
$fast->query(q{SELECT append('b-1', 'Wanted'); SELECT append('a-1', 'T')});
$node->wait_until_blocked($reader);
$fast->query(q{SELECT append('a-2', 'Wanted')});
is($reader->finish->{output}, 'a-2', 'it waits on until its filter matches');

for my $case ([ 'COMMIT', 'a-1 a-2' ], [ 'ROLLBACK', 'a-2' ], [ '\quit', 'a-2' ])
{
	my ($ending, $expected) = @{$case};
	my $holder = $node->session;

	$holder->query(q{BEGIN; SELECT append('a-1', 'T')});
	$fast->query(q{SELECT append('a-2', 'T')});
	start_waiting(q{categories => '{a}'});
	$holder->run($ending);
	is($reader->finish->{output}, $expected, "$ending of the append that held the feed wakes it");
}

# See "Sleeping without a snapshot" in src/core/README.md.
my $POLL = q{SELECT stream FROM read_all(head(), 1, '{polled}', wait => '1 hour')};
for my $case (
	[ 't', 'a bare call', $POLL ],
	[ 't', 'a condition on its rows', "$POLL WHERE stream_version(stream) > 0" ],
	[ 't', 'a cursor', "BEGIN; DECLARE c CURSOR FOR $POLL; FETCH c; FETCH c; COMMIT" ],
	[ 'f', 'a cursor with hold', "DECLARE c CURSOR WITH HOLD FOR $POLL; FETCH c; CLOSE c" ],
	[ 'f', 'another cursor', "BEGIN; DECLARE c CURSOR FOR TABLE pg_class; $POLL; COMMIT" ],
	[ 'f', 'a join', "$POLL, pg_class" ],
	[ 'f', 'a subquery', "$POLL WHERE stream <> (SELECT min(relname) FROM pg_class)" ],
	[ 'f', 'a loop in a function', "DO \$\$ DECLARE s text; BEGIN FOR s IN $POLL LOOP END LOOP; END \$\$; SELECT 'polled-1'" ])
{
	my ($released, $what, $sql) = @{$case};

	$reader->start($sql);
	$node->wait_until_blocked($reader);
	is( $fast->query('SELECT backend_xmin IS NULL FROM pg_stat_activity WHERE pid = ' . $reader->pid),
		$released, "only a statement with no use for its snapshot sleeps without one: $what");
	$fast->query(q{SELECT append('polled-1', 'T')});
	my $result = $reader->finish;
	like("$result->{messages}$result->{output}", qr/\Apolled-1/, 'and it gets its row');
}

$reader->start("BEGIN; SAVEPOINT s; $POLL; ROLLBACK TO s; SELECT stream_version('polled-1'); COMMIT");
$node->wait_until_blocked($reader);
$fast->query('SELECT pg_cancel_backend(' . $reader->pid . ')');
is($reader->finish->{output}, 8, 'a transaction goes on after an error in such a sleep');

start_waiting(q{categories => '{c40}'});
$fast->query(q{SELECT append('c' || n, 'T') FROM generate_series(1, 40) n});
is($reader->finish->{output}, 'c40', 'so does an append to more categories than a slot holds');

start_waiting('categories => NULL');
$fast->query('SELECT pg_cancel_backend(' . $reader->pid . ')');
is($reader->finish->{sqlstate}, '57014', 'a waiting read can be cancelled');

is( $reader->query(<<~'SQL'), '0|t', 'a wait that runs out returns no rows, and not early');
	SELECT count(*), clock_timestamp() >= now() + '50 ms' FROM read_all(head(), wait => '50 ms')
	SQL

$slow->query(q{BEGIN; SELECT append('d-1', 'T')});
like(
	$fast->run(q{SET lock_timeout = '10ms'; SELECT append('d-1', 'T'); RESET lock_timeout})->{messages},
	qr/55P03: .*\nCONTEXT: .* stream "d-1"/,
	'lock_timeout ends the wait for a stream, and names it');
$reader->start(q{SELECT append('d-1', 'T')});
$node->wait_until_blocked($reader);
$slow->query('COMMIT');
is($reader->finish->{output}, 2, 'the writer that gave up left the queue');

# One statement, whose snapshot is older than the commit that its read must not pass.
$slow->query(q{BEGIN; SELECT append('e-1', 'T')});
$fast->query(q{SELECT append('e-2', 'T'); SELECT pg_advisory_lock(1)});
$reader->start(<<~'SQL');
	SELECT string_agg(stream, ' ')
	FROM read_all(length(pg_advisory_xact_lock(1)::text), categories => '{e}')
	SQL
$node->wait_until_blocked($reader);
$slow->query('COMMIT');
$fast->query('SELECT pg_advisory_unlock(1)');
is($reader->finish->{output}, 'e-1 e-2', 'the feed does not use its statement\'s snapshot');

done_testing();
