# The archive: the cost of moving events there and reading them back. And load(). EVENTS sets the log's size.
use strict;
use warnings FATAL => 'all';

use Bench qw(compare each_of expect peak_megabytes run_seconds seconds_taken);
use Bench::Database;

my $EVENTS = $ENV{EVENTS} // 2_000_000;
my $VERSIONS = 100;
my $STREAMS = $EVENTS / $VERSIONS;

# Constant payloads, streams in a fixed order or times microseconds apart would all flatter the
# compression. These payloads are of about 100 bytes, and the events some 15 seconds apart.
sub history
{
	my $database = Bench::Database->new('event_store');

	$database->query(<<~"SQL");
		SELECT setseed(0.5);
		INSERT INTO event_store.events (stream, type, data, recorded_at)
		SELECT 'account-' || n % $STREAMS,
		       CASE WHEN random() < 0.3 THEN 'Withdrawn' ELSE 'Deposited' END,
		       jsonb_build_object(
		           'amount', round((random() * 500)::numeric, 2),
		           'currency', ('{EUR,EUR,USD,GBP}'::text[])[1 + floor(random() * 4)],
		           'channel', ('{transfer,card,cash}'::text[])[1 + floor(random() * 3)],
		           'reference', 'invoice 2024/' || to_char(random() * 9999999, 'FM0000000') || ', thanks'),
		       timestamptz '2024-01-01' + (row_number() OVER () + random()) * interval '15 s'
		FROM (SELECT n FROM generate_series(0, $EVENTS - 1) n
		      ORDER BY n / $STREAMS, random()) shuffled
		SQL
	$database->settle;
	return $database;
}

my ($live, $archived, $archive_seconds, $archive_megabytes);

sub live
{
	return $live //= history();
}

sub archived
{
	return $archived //= do
	{
		my $database = history();
		my $session = $database->session;
		my $count;

		$archive_seconds = seconds_taken(
			sub { ($count, $archive_megabytes) = peak_megabytes($session, q{SELECT event_store.archive('0')}) });
		expect('events archived', $count, $EVENTS);
		$database->settle;
		$database;
	};
}

sub on_both
{
	my ($measure) = @_;
	return [ live => sub { $measure->(live()) }, archived => sub { $measure->(archived()) } ];
}

compare("Archiving $EVENTS events in one call",
	unit => 'events/s, MB',
	rounds => 1,
	contenders => [
		'rate' => sub { archived(); $EVENTS / $archive_seconds },
		'peak private memory' => sub { archived(); $archive_megabytes },
	],
	targets => [ { of => 'rate', at_least => 100_000 }, { of => 'peak private memory', at_most => 64 } ]);

sub read_stream_milliseconds
{
	my ($database) = @_;

	expect('events read', $database->query(q{SELECT count(*) FROM event_store.read_stream('account-7')}),
		$VERSIONS);
	my (undef, $per_second) = $database->pgbench(<<~"SCRIPT", seconds => run_seconds());
		\\set stream random(0, $STREAMS - 1)
		SELECT * FROM event_store.read_stream('account-' || :stream)
		SCRIPT
	return 1000 / $per_second;
}

compare('Read a stream of 100 events scattered over the log',
	unit => 'ms',
	contenders => on_both(\&read_stream_milliseconds),
	targets => [ { of => 'archived', to => 'live', at_most => 20 } ]);

sub scan_rate
{
	my ($database) = @_;
	my $count;
	my $seconds = seconds_taken(
		sub { $count = $database->query(q{SELECT count(data->'amount') FROM event_store.events}) });

	expect('events scanned', $count, $EVENTS);
	return $EVENTS / $seconds;
}

compare('Scan the events view',
	unit => 'events/s',
	contenders => on_both(\&scan_rate),
	targets => [ { of => 'archived', to => 'live' } ]);

# Each segment that is opened is fetched from its table, and so is the one that ends a scan.
sub segments_fetched
{
	my ($condition) = @_;
	my $session = archived()->session;

	$session->query("BEGIN; SELECT count(data) FROM event_store.events WHERE $condition");
	return $session->query(
		q{SELECT idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'archived_segments'});
}

compare('Segments that a query on the events view fetches',
	unit => 'segments',
	rounds => 1,
	contenders => each_of(
		[ 'true', 'position = ' . $EVENTS / 2, 'position > ' . ($EVENTS - 10_000), q{stream = 'account-7'} ],
		\&segments_fetched));

# Every row is spoilt first, so the rebuild has to write them all.
sub rebuild_rate
{
	my ($database) = @_;
	my $session = $database->session;
	my $wait = q{SELECT event_store.wait_for('balances', '10min')};
	my $total = 'SELECT count(*), sum(balance) FROM balances';

	$session->query(<<~"SQL");
		CREATE TABLE IF NOT EXISTS balances (account text PRIMARY KEY, balance numeric NOT NULL DEFAULT 0);
		CREATE OR REPLACE FUNCTION add(s balances, e event_store.event) RETURNS balances LANGUAGE sql
		AS 'SELECT ROW(s.account, s.balance + (e.data->>''amount'')::numeric)::balances';
		SELECT event_store.create_projection('balances', reducer => 'add', categories => '{account}');
		$wait;
		UPDATE balances SET balance = -1;
		SQL
	my $seconds = seconds_taken(sub { $session->query("SELECT event_store.rebuild('balances'); $wait") });

	expect('balances', $session->query($total),
		$session->query("SELECT $STREAMS, sum((data->>'amount')::numeric) FROM event_store.events"));
	return $EVENTS / $seconds;
}

compare('Rebuild with a SQL reducer',
	unit => 'events/s',
	contenders => on_both(\&rebuild_rate),
	targets => [ { of => 'archived', to => 'live', at_least => 1 } ]);

undef $_ for $live, $archived;

my $snapshotted;

sub load_microseconds
{
	my ($length) = @_;

	$snapshotted //= Bench::Database->new('event_store');
	$snapshotted->query(<<~"SQL") if !$snapshotted->query("SELECT event_store.stream_version('s-$length')");
		SELECT count(event_store.append('s-$length', 'Added')) FROM generate_series(1, $length);
		SELECT event_store.save_snapshot('s-$length', $length - 50, '{"sum": 1}');
		SQL
	expect('rows loaded', $snapshotted->query("SELECT count(*) FROM event_store.load('s-$length')"), 51);
	my (undef, $per_second) =
	  $snapshotted->pgbench("SELECT * FROM event_store.load('s-$length')", seconds => run_seconds());
	return 1e6 / $per_second;
}

compare('load(), with a snapshot 50 events back',
	unit => 'microseconds',
	contenders => [
		'stream of 100' => sub { load_microseconds(100) },
		'stream of 100,000' => sub { load_microseconds(100_000) },
	],
	targets => [ { of => 'stream of 100,000', to => 'stream of 100', at_most => 2 } ]);
undef $snapshotted;
