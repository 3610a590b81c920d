# Finding events through the events view, and building an index. EVENTS sets the larger log's size.
use strict;
use warnings FATAL => 'all';

use Time::HiRes qw(sleep);

use Bench qw(compare expect seconds_taken);
use Bench::Database;

my $LARGE = $ENV{EVENTS} // 5_000_000;
my $SMALL = $LARGE / 10;

# In either log, ten events far apart have each customer, and each of 100 types and tags. Ten that
# follow each other have each stream, and each second.
sub history
{
	my ($count) = @_;
	my $database = Bench::Database->new('event_store');
	my $spread = $count / 10;

	$database->query(<<~"SQL");
		INSERT INTO event_store.events (stream, type, data, tags, recorded_at)
		SELECT (ARRAY['order', 'invoice', 'parcel', 'user'])[1 + n / 10 % 4] || '-' || n / 10 || '+x',
		       CASE WHEN rare IS NULL THEN 'Noted' ELSE 'Rare' || rare END,
		       jsonb_build_object('customer', 'c' || n % $spread, 'amount', n % 1000, 'note', 'thanks for the order'),
		       CASE WHEN rare IS NOT NULL THEN ARRAY['tag:' || rare] END, timestamptz '2024-01-01' + n * interval '100 ms'
		FROM generate_series(0, $count - 1) n,
		     LATERAL (SELECT CASE WHEN n % ($spread / 100) = 0 THEN n % $spread / ($spread / 100) END) r (rare)
		SQL
	wait_until($database, 'SELECT min(position) > event_store.head() - 256 FROM event_store.position_lists');
	return $database;
}

sub wait_until
{
	my ($database, $condition) = @_;
	my $session = $database->session;

	sleep 0.02 until $session->query($condition) eq 't';
	return;
}

sub wait_for_indexes
{
	my ($database) = @_;
	return wait_until($database, 'SELECT bool_and(position >= event_store.head()) FROM event_store.indexes');
}

my %logs;

sub indexed
{
	my ($count) = @_;

	return $logs{$count} //= do
	{
		my $database = history($count);
		my $seconds = seconds_taken(
			sub {
				$database->query(q{SELECT event_store.create_index('customer', 'data.customer')});
				wait_for_indexes($database);
			});

		$database->settle;
		+{ database => $database, build_rate => $count / $seconds };
	};
}

compare("Build an index on $LARGE events",
	unit => 'events/s',
	rounds => 1,
	contenders => [
		'by the workers' => sub { indexed($LARGE)->{build_rate} },
		'a plain scan' => sub {
			my $database = indexed($LARGE)->{database};

			$LARGE / seconds_taken(sub { $database->query(q{SELECT count(data->>'customer') FROM event_store.events}) });
		},
	],
	targets => [ { of => 'by the workers', at_least => 500_000 }, { of => 'by the workers', to => 'a plain scan' } ]);

my @LOOKUPS = (
	[ 'an indexed field', q{data->>'customer' = 'c' || :n} ],
	[ 'type', q{type = 'Rare' || :n % 100} ],
	[ 'tag', q{tags @> ARRAY['tag:' || :n % 100]} ],
	[   'time',
		q{recorded_at >= timestamptz '2024-01-01' + make_interval(secs => :n)
			AND recorded_at < timestamptz '2024-01-01' + make_interval(secs => :n + 1)}
	],
	[ 'stream prefix', q{stream LIKE 'order-' || :n / 4 * 4 || '+%'} ]);

sub lookup_milliseconds
{
	my ($count, $condition, $is_archived) = @_;
	my $log = indexed($count);
	my $database = $log->{database};

	if ($is_archived && !$log->{is_archived}++)
	{
		expect('events archived', $database->query(q{SELECT event_store.archive('0')}), $count);
		$database->settle;
	}
	expect('events found', $database->query("\\set n 77\nSELECT count(*) FROM event_store.events WHERE $condition"), 10);
	my (undef, $per_second) = $database->pgbench(<<~"SCRIPT", transactions => 1000);
		\\set n random(0, $count / 10 - 1)
		SELECT * FROM event_store.events WHERE ${\ ($condition =~ s/:n/:n::int/gr)}
		SCRIPT
	return 1000 / $per_second;
}

for my $state (qw(live archived))
{
	for my $lookup (@LOOKUPS)
	{
		my ($name, $condition) = @{$lookup};

		compare("Find 10 $state events by $name",
			unit => 'ms',
			contenders =>
			  [ map { my $count = $_; ("of $count" => sub { lookup_milliseconds($count, $condition, $state eq 'archived') }) }
				  $SMALL, $LARGE ],
			targets => [ { of => "of $LARGE", at_most => 1 }, { of => "of $LARGE", to => "of $SMALL", at_most => 2 } ]);
	}
}
undef %logs;
