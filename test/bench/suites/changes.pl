# What changing a projection costs its readers and writers, and child tables beside a handler.
use strict;
use warnings FATAL => 'all';

use FindBin;

use Bench qw(compare expect seconds_taken);
use Bench::Database;

my $SCALE = $ENV{SCALE} || 1;
my $KEYS = int(1_000_000 * $SCALE);
my $ORDERS = int(20_000 * $SCALE);

sub new_store
{
	my $database = Bench::Database->new('event_store');

	$database->query("\\i '$FindBin::Bin/changes.sql'");
	return $database;
}

sub session_of
{
	my ($database) = @_;
	my $session = $database->session;

	$session->query('SET search_path = public, event_store; SET synchronous_commit = off');
	return $session;
}

my ($store, $admin, %rebuilds);
my $revision = 1;

# Returns the seconds that a revision takes, and what a writer and a reader saw meanwhile.
sub rebuild
{
	my ($is_busy, $changed_rows) = @_;

	if (!$store)
	{
		$admin = session_of($store = new_store());
		$admin->query("CALL fill($KEYS, 5); SELECT define_sums(1, 0); SELECT wait_for('sums', '1h'); VACUUM ANALYZE");
	}
	$admin->query('TRUNCATE delays; UPDATE running SET is_on = true; VACUUM staged_rows, sums; CHECKPOINT');

	my @load = $is_busy ? map { session_of($store) } 1, 2 : ();
	my %result;

	$load[0]->start("CALL append_steadily($KEYS)") if @load;
	$load[1]->start('CALL probe()') if @load;
	$revision++;
	$result{seconds} = seconds_taken(
		sub { $admin->query("SELECT define_sums($revision, $changed_rows); SELECT wait_for('sums', '1h')") });
	$admin->query('UPDATE running SET is_on = false');
	expect('the load', $_->finish->{sqlstate}, '00000') for @load;

	# A probe that has been through the merge finds the new revision serving.
	@result{qw(p99 pause)} = split /[|]/, $admin->query(<<~"SQL");
		SELECT percentile_cont(0.99) WITHIN GROUP (ORDER BY ms) FILTER (WHERE revision < $revision),
			max(ms) FILTER (WHERE revision = $revision)
		FROM delays
		SQL
	$admin->query(q{SELECT wait_for('sums')});
	expect('events in the rows', $admin->query('SELECT sum(n) FROM sums'), $admin->query('SELECT count(*) FROM events'));
	return \%result;
}

sub busy
{
	my ($changed_rows) = @_;
	return $rebuilds{$changed_rows} //= rebuild(1, $changed_rows);
}

my ($few, $many) = map { int($KEYS / $_) } 1000, 10;

compare("Rebuilding @{[ 5 * $KEYS ]} events into $KEYS rows",
	unit => 's',
	rounds => 1,
	contenders => [
		'quiet' => sub { rebuild(0, $few)->{seconds} },
		'under 1,000 appends a second' => sub { busy($few)->{seconds} },
	],
	targets => [ { of => 'under 1,000 appends a second', to => 'quiet', at_most => 1.3 } ]);

compare('Commit to serving row during that rebuild, p99',
	unit => 'ms',
	rounds => 1,
	contenders => [ 'before the merge' => sub { busy($few)->{p99} } ],
	targets => [ { of => 'before the merge', at_most => 100 } ]);

compare("The merge's pause",
	unit => 'ms',
	rounds => 1,
	contenders => [ "$few rows differ" => sub { busy($few)->{pause} }, "$many rows differ" => sub { busy($many)->{pause} } ]);
undef $_ for $admin, $store;

sub longest_append_ms
{
	my $database = new_store();
	my ($creator, $writer) = map { session_of($database) } 1, 2;

	$creator->query("CALL fill($KEYS / 10, 10)");
	$writer->start("CALL append_steadily($KEYS / 10)");
	$creator->query(q{SELECT define_sums(1, 0, 'inline'); UPDATE running SET is_on = false});
	expect('the load', $writer->finish->{sqlstate}, '00000');
	expect('events in the rows', $creator->query('SELECT sum(n) FROM sums'), $creator->query('SELECT count(*) FROM events'));
	return $creator->query('SELECT longest_append_ms FROM running');
}

compare("Creating an inline projection over $KEYS events",
	unit => 'ms',
	contenders => [ 'longest append' => \&longest_append_ms ],
	targets => [ { of => 'longest append', at_most => 200 } ]);

sub orders_a_second
{
	my ($definition, $lines_per_event) = @_;
	my $database = new_store();
	my $session = session_of($database);

	$session->query("CALL place_orders($ORDERS, $lines_per_event)");

	my $seconds = seconds_taken(
		sub { $session->query("SELECT create_projection('orders', $definition); SELECT wait_for('orders', '1h')") });
	expect('lines', $session->query('SELECT count(*) FROM order_lines'), 5 * $ORDERS);
	return $ORDERS / $seconds;
}

for my $case ([ 'in one event', 5 ], [ 'an event for each', 1 ])
{
	my ($title, $lines_per_event) = @{$case};

	compare("Orders with five lines, $title",
		unit => 'orders/s',
		contenders => [
			'children' => sub { orders_a_second(q{'add_lines', children => '{lines_of}'}, $lines_per_event) },
			'handler' => sub { orders_a_second(q{handler => 'handle_lines'}, $lines_per_event) },
		],
		targets => [ { of => 'children', to => 'handler', at_least => 2 } ]);
}
