# How fast a policy removes events, and what stays of them. Sensors report every ten minutes, and a
# projection keeps each day's total.
use strict;
use warnings FATAL => 'all';

use Time::HiRes qw(sleep time);

use Bench qw(compare expect);
use Bench::Database;

my $EVENTS = int(1_000_000 * ($ENV{SCALE} || 1));
my $SENSORS = 200;

sub sensors
{
	my ($sealed) = @_;
	my $database = Bench::Database->new('event_store');

	$database->query(<<~"SQL");
		CREATE TABLE days (day date PRIMARY KEY, total bigint NOT NULL DEFAULT 0);
		CREATE FUNCTION add(s days, e event_store.event) RETURNS days RETURN ROW(s.day, s.total + (e.data->>'n')::int)::days;
		CREATE FUNCTION day_of(e event_store.event) RETURNS date RETURN e.recorded_at::date;
		SELECT event_store.create_projection('days', 'add', key => 'day_of');
		SELECT event_store.set_retention('sensor', '100 years', sealed => $sealed);
		SQL
	return $database;
}

# Returns the events a second.
sub load
{
	my ($database, $first, $count) = @_;
	my $started = time;

	$database->query(<<~"SQL");
		INSERT INTO event_store.events (stream, type, data, recorded_at)
		SELECT 'sensor-' || i % $SENSORS, 'Read', '{"n": 1}', timestamptz '2000-01-01Z' + i / $SENSORS * interval '10 min'
		FROM generate_series($first, $first + $count - 1) i
		SQL
	my $rate = $count / (time - $started);
	$database->query(q{SELECT event_store.wait_for('days', '10 min')});
	return $rate;
}

sub expire
{
	my ($database, $sealed, $count, $total) = @_;
	my $started = time;

	$database->query("SELECT event_store.set_retention('sensor', '30 days', sealed => $sealed)");
	sleep 0.02 while $database->query('SELECT removed_events FROM event_store.retention_policies') < $total;
	my $rate = $count / (time - $started);
	expect('the totals', $database->query('SELECT sum(total) FROM days'), $total);
	$database->query("SELECT event_store.set_retention('sensor', '100 years', sealed => $sealed)");
	return $rate;
}

sub removal_rate
{
	my ($sealed, $is_archived) = @_;
	my $database = sensors($sealed);

	load($database, 0, $EVENTS);
	$database->query(q{SELECT event_store.archive('0')}) if $is_archived;
	return expire($database, $sealed, $EVENTS, $EVENTS);
}

# What the store gains from the fourth round to the eighth, with plain VACUUM and every table counted.
sub bytes_left
{
	my ($sealed) = @_;
	my $database = sensors($sealed);
	my $count = $EVENTS / 4;
	my @sizes;

	for my $round (1 .. 8)
	{
		load($database, ($round - 1) * $count, $count);
		expire($database, $sealed, $count, $round * $count);
		$database->query('VACUUM');
		push @sizes, $database->query('SELECT live_bytes + archived_bytes FROM event_store.storage');
	}
	return ($sizes[7] - $sizes[3]) / (4 * $count);
}

compare('Expiring events',
	unit => 'events/s',
	rounds => 1,
	contenders => [
		'loading them' => sub { load(sensors('false'), 0, $EVENTS) },
		'unsealed' => sub { removal_rate('false') },
		'sealed' => sub { removal_rate('true') },
		'unsealed, archived' => sub { removal_rate('false', 1) },
	],
	targets => [ { of => 'unsealed', at_least => 300_000 } ]);

compare('What stays of an expired event',
	unit => 'bytes',
	rounds => 1,
	contenders => [ 'unsealed' => sub { bytes_left('false') }, 'sealed' => sub { bytes_left('true') } ],
	targets => [ { of => 'unsealed', at_most => 4 } ]);
