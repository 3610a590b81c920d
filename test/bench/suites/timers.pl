# How late timers are, how fast they fire, what they cost while they wait; and reset_store.
use strict;
use warnings FATAL => 'all';

use File::Temp ();
use POSIX qw(_SC_CLK_TCK sysconf);
use Time::HiRes qw(sleep);

use Bench qw(compare expect percentile run_seconds seconds_taken);
use Bench::Database;
use Bench::Workload qw(payload);
use EventStore::Test::Wait qw(wait_until);

my $DATA = payload();
my $BURST = 100_000;
my $IDLE_SECONDS = 5;

sub wait_until_fired
{
	my ($database) = @_;
	my $session = $database->session;

	sleep(0.1) while $session->query('SELECT EXISTS (TABLE event_store.timers)') eq 't';
	return;
}

# A subscriber notes when it first sees each event, which includes the commit and its own wake-up.
sub lateness_ms
{
	my $database = Bench::Database->new('event_store');
	my $count = int 100 * run_seconds();

	my $late = $database->query(<<~"SQL");
		CREATE TEMP TABLE seen (late interval);
		CREATE PROCEDURE watch(after bigint = 0) LANGUAGE plpgsql AS \$\$
		DECLARE
			e event_store.event;
		BEGIN
			WHILE (SELECT count(*) FROM seen) < $count LOOP
				FOR e IN SELECT * FROM event_store.read_all(after, wait => '10 s') LOOP
					INSERT INTO seen VALUES (clock_timestamp() - (e.metadata->>'due_at')::timestamptz);
					after := e.position;
				END LOOP;
			END LOOP;
		END \$\$;
		SELECT count(event_store.set_timer('order-' || n, 'a', now() + (0.5 + random() * $count / 100) * interval '1 s',
			'Expired', '$DATA')) FROM generate_series(1, $count) n \\g /dev/null
		CALL watch();
		SELECT extract(epoch FROM late) * 1000 FROM seen
		SQL
	expect('events stored', $database->event_count, $count);
	return percentile(0.99, split /\n/, $late);
}

compare('Lateness of 100 timers a second, until a reader has the event, at p99',
	unit => 'ms',
	contenders => [ 'event_store' => \&lateness_ms ],
	targets => [ { of => 'event_store', at_most => 20 } ]);

sub with_streams
{
	my ($streams) = @_;
	my $database = Bench::Database->new('event_store');

	$database->query("INSERT INTO event_store.events (stream, type) SELECT 'order-' || n, 'Placed' FROM generate_series(0, $streams - 1) n");
	return $database;
}

# From the commit that makes them due to the last event.
sub firing_rate
{
	my ($streams) = @_;
	my $database = with_streams($streams);
	my $start = $database->query(<<~"SQL");
		SELECT count(event_store.set_timer('order-' || n % $streams, n::text, now(), 'Expired', '$DATA'))
		FROM generate_series(1, $BURST) n \\g /dev/null
		SELECT clock_timestamp()
		SQL

	wait_until_fired($database);
	expect('events stored', $database->event_count, $streams + $BURST);
	return $BURST / $database->query("SELECT extract(epoch FROM max(recorded_at) - '$start') FROM event_store.events");
}

sub copy_rate
{
	my $database = with_streams($BURST);
	my $file = File::Temp->new;

	print {$file} qq(order-$_\tExpired\t$DATA\t{"due_at": "2025-01-01T00:00:00.000001+00:00"}\n) for 0 .. $BURST - 1;
	close $file or die "cannot write $file: $!\n";
	my $seconds = seconds_taken(sub { $database->query("\\copy event_store.events (stream, type, data, metadata) FROM '$file'") });
	expect('events stored', $database->event_count, 2 * $BURST);
	return $BURST / $seconds;
}

compare('100,000 timers that fall due together',
	unit => 'events/s',
	rounds => $ENV{ROUNDS} || 2,
	contenders => [
		'one for each stream' => sub { firing_rate($BURST) },
		'all in one stream' => sub { firing_rate(1) },
		'COPY, one for each stream' => \&copy_rate,
	],
	targets => [
		{ of => 'one for each stream', at_least => 50_000 },
		{ of => 'one for each stream', to => 'COPY, one for each stream', at_least => 0.5 },
	]);

sub cpu_ms
{
	my ($pid) = @_;

	open my $stat, '<', "/proc/$pid/stat" or return 0;
	my @fields = split ' ', <$stat> =~ s/.*[)]//r;
	close $stat;
	return ($fields[11] + $fields[12]) * 1000 / sysconf(_SC_CLK_TCK);
}

# Once the workers have left. The server's own records, as of running transactions, name no relation.
my %idle;

sub measure_idle
{
	my $database = Bench::Database->new('event_store');
	my $session = $database->session;
	my $processes = q{SELECT pid FROM pg_stat_activity WHERE backend_type ^@ 'event_store'};

	$session->query(<<~'SQL');
		CREATE EXTENSION pg_walinspect;
		SELECT count(event_store.set_timer('order-' || n, 'a', now() + interval '1 day' + n * interval '1 s', 'Expired'))
		FROM generate_series(1, 1000000) n;
		VACUUM ANALYZE
		SQL
	wait_until('only the launcher is left', sub { $session->query($processes) !~ /\n/ });

	my $launcher = $session->query($processes);
	my $lsn = $session->query('SELECT pg_current_wal_flush_lsn()');
	my $cpu = cpu_ms($launcher);
	sleep($IDLE_SECONDS);
	expect('processes', $session->query($processes), $launcher);
	$idle{cpu} = cpu_ms($launcher) - $cpu;
	$idle{wal} = $session->query(<<~"SQL");
		SELECT pg_logical_emit_message(true, 'end', '') \\g /dev/null
		SELECT coalesce(sum(record_length), 0) FROM pg_get_wal_records_info('$lsn', pg_current_wal_flush_lsn())
		WHERE block_ref <> ''
		SQL
	expect('timers', $session->query('SELECT count(*) FROM event_store.timers'), 1_000_000);
	return $idle{cpu};
}

compare("A million pending timers, idle for $IDLE_SECONDS seconds",
	unit => 'CPU ms, and WAL bytes',
	rounds => 1,
	contenders => [ 'CPU' => \&measure_idle, 'WAL' => sub { $idle{wal} } ],
	targets => [ { of => 'CPU', at_most => 0 }, { of => 'WAL', at_most => 0 } ]);

sub reset_ms
{
	my $database = Bench::Database->new('event_store');
	my $session = $database->session;
	my @seconds;

	$session->query(<<~'SQL');
		SET event_store.disposable = on;
		CREATE FUNCTION latest(s jsonb, e event_store.event) RETURNS jsonb RETURN e.data;
		SELECT event_store.create_projection('latest_' || n, 'latest') FROM generate_series(1, 5) n;
		SELECT event_store.create_subscription('outbox')
		SQL
	for (1 .. 20)
	{
		$session->query(<<~"SQL");
			SELECT event_store.append('order-' || n % 10, 'Placed', '$DATA'),
				event_store.set_timer('order-' || n % 10, 'a', now() + interval '1 day', 'Expired')
			FROM generate_series(1, 100) n;
			SELECT event_store.settle()
			SQL
		push @seconds, seconds_taken(sub { $session->query('SELECT event_store.reset_store()') });
		expect('rows left', $session->query('SELECT count(*) FROM (SELECT FROM event_store.events UNION ALL SELECT FROM latest_5) r'), 0);
	}
	return 1000 * percentile(0.5, @seconds);
}

compare('reset_store with 100 events, 10 timers and 5 projections, durable',
	unit => 'ms',
	contenders => [ 'event_store' => \&reset_ms ],
	targets => [ { of => 'event_store', at_most => 20 } ]);
