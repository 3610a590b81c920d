# A standby answers as its primary does and refuses every write. Promoted, it takes over.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test::Sample qw(start_sample run_sample_file report sample_calls attempt);

my $primary = start_sample('primary', allows_streaming => 1);
my %calls = sample_calls($primary);
$primary->backup('base');
my $standby = EventStore::Test::Node->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

my @WHOLE = qw(definitions rows answers);
is_deeply(report($standby, \@WHOLE), report($primary, \@WHOLE), 'the same report');

my ($writer, $reader) = ($primary->session, $standby->session);
my %is_beyond_reading = map { $_ => 1 } split /\n/, $writer->query(<<~'SQL');
	SELECT name FROM store_functions WHERE NOT has_function_privilege('reader', oid, 'EXECUTE') AND name <> 'verify'
	SQL
my (%expected, %got);
for my $name (sort keys %calls)
{
	my $result = attempt($writer, $calls{$name});

	$got{$name} = attempt($reader, $calls{$name})->{state};

	# Some that write only if they have something to do are refused regardless.
	my $is_write = $result->{wrote} || ($got{$name} eq '25006' && $is_beyond_reading{$name});
	$expected{$name} = $is_write ? '25006' : $result->{state};
}
is_deeply(\%got, \%expected, 'each function and view works as on the primary, or is refused as a write');
is($reader->sqlstate(q{INSERT INTO events (stream, type) VALUES ('a-1', 'Met')}), '25006', 'and so is an INSERT');

sub catch_up
{
	$primary->wait_for_query('SELECT settled_position = head() FROM marker');

	# Workers commit asynchronously, and wait_for_catchup knows only of WAL that has been written.
	$primary->query(q{SELECT pg_logical_emit_message(true, 'flush', '')});
	$primary->wait_for_catchup($standby);
	return;
}

run_sample_file($primary, 'more_work');
catch_up();
is_deeply(report($standby, ['answers']), report($primary, ['answers']), 'it follows rebuilds, archiving and erasure');

my $cursor = $reader->query('SELECT head()');
my $open = $primary->session;
$open->query(q{BEGIN; SELECT append('slow-1', 'Met', tags => '{new}')});
$writer->query(q{SELECT append('fast-1', 'Met', tags => '{new}')});
catch_up();
is($reader->query(q{SELECT stream_version('fast-1')}), 1, 'a commit behind an open append has arrived');
is( $reader->query(<<~"SQL"), "0|0|$cursor", 'and the feed stops short of it');
	SELECT (SELECT count(*) FROM read_all($cursor)), (SELECT count(*) FROM read_tagged('[{"tags": ["new"]}]')), head()
	SQL

$reader->start("SELECT string_agg(stream, ' ') FROM read_all($cursor, wait => '1 min')");
$standby->wait_until_blocked($reader);
$open->query('COMMIT');
is($reader->finish->{output}, 'slow-1 fast-1', 'a waiting read gets both, in order');

# A sleeper that kept its snapshot would hold up replay, and then be cancelled.
$reader->start(q{SELECT stream FROM read_all(head(), categories => '{late}', wait => '1 min')});
$standby->wait_until_blocked($reader);
$writer->query(q{SELECT archive(categories => '{fast}'); VACUUM (TRUNCATE off); SELECT append('late-1', 'Met')});
is($reader->finish->{output}, 'late-1', 'a waiting read outlasts a vacuum');

$writer->query(q{SELECT append('account-0', 'Paid', '{"amount": 1}')});
$primary->wait_for_catchup($standby);
my $balance = q{SELECT wait_for('balances'); SELECT balance FROM balances WHERE account = 'account-0'};
is($reader->query($balance), $writer->query($balance), 'wait_for waits for the projection to be replayed');

# The primary goes on alone, and a consumer of it sees events that the failover then loses.
catch_up();
$writer->query(q{ALTER SYSTEM SET max_wal_senders = 0});
$primary->restart;
$primary->query(q{SELECT add_events('lost', 'Met', 100)});
my $lost_cursor = $primary->query('SELECT head()');
$primary->stop('immediate');

$reader->start("SELECT stream FROM read_all($lost_cursor, wait => '1 min')");
$standby->wait_until_blocked($reader);
$standby->promote;
$standby->wait_for_query(q{SELECT timeline = 2 FROM marker});
pass('workers start after a promotion, unprompted');

my $before = $standby->query(q{SELECT balance FROM balances WHERE account = 'account-0'});
$standby->query(q{SELECT append('account-0', 'Paid', '{"amount": 5}')});
is($reader->finish->{output}, 'account-0', 'a cursor from the old primary misses nothing new');
$standby->wait_for_query(q{SELECT balance FROM balances WHERE account = 'account-0'}, $before + 5);
is($standby->query(q{SELECT count(*) FROM read_all(categories => '{lost}')}), 0, 'though it was beyond the new history');

done_testing();
