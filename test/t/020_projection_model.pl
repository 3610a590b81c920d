# Random events meet random batch sizes, partition counts, failures, retries, skips, rebuilds and
# worker kills. Every kind of projection must come to what plain SQL over the events gives. The seed
# fixes the steps, but not how far the workers have got at each.
use strict;
use warnings FATAL => 'all';

use JSON::PP qw(encode_json);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

use EventStore::Test qw(start_node seed);

my $ROUNDS = 4;
my $STEPS_EACH = 50;

my %definitions = (
	by_stream => q{'by_stream', categories => '{team}'},
	by_group => q{'by_group', key => 'groups_of'},
	teams => q{'teams', categories => '{team}', follows => '{user}'},
	handled => q{handler => 'handle', reset => 'clear'});
my @async = sort keys %definitions;
my @all = (@async, 'kept_inline');

seed();
my $node = start_node('main', settings => "search_path = 'public, event_store'\njit = off");
my $main = $node->session;
my $parked_seen = 0;

sub pick
{
	my @choices = @_;
	return $choices[ rand @choices ];
}

sub append_some
{
	my @rows;

	for (0 .. rand 8)
	{
		my ($stream, $type) =
		  rand() < 0.3
		  ? ('user-' . int rand 6, 'Named')
		  : ('team-' . int rand 12, pick(('Joined', 'Left', 'Changed') x 6, 'Deleted'));
		my %data = (user => 'user-' . int rand 6, groups => [ map { int rand 20 } 1 .. rand 4 ]);

		$data{poison} = pick(qw(apply apply apply key)) if rand() < 0.08;
		push @rows, "('$stream', '$type', '" . encode_json(\%data) . "')";
	}
	return 'INSERT INTO events (stream, type, data) VALUES ' . join ', ', @rows;
}

sub set_batch_size
{
	my ($size) = @_;
	return "ALTER SYSTEM SET event_store.batch_size = $size; SELECT pg_reload_conf()";
}

# The retries lock every projection, so no batch sees both sides of the mending.
sub mend_and_retry
{
	my $retries = join ', ', map { "retry('$_')" } @async;

	$parked_seen += $main->query('SELECT count(*) FROM dead_letters');
	return "BEGIN; SELECT $retries; UPDATE mended SET through = head(); COMMIT";
}

sub repartition
{
	my $name = pick(@async);
	return "SELECT create_projection('$name', $definitions{$name}, partitions => " . pick(1 .. 5) . ')';
}

# Likewise resume, so that the dead letter is still there when it is skipped.
sub skip_one
{
	my $name = pick(qw(by_group teams));
	return "BEGIN; SELECT resume('$name');"
	  . " SELECT skip(consumer, min(position)) FROM dead_letters WHERE consumer = '$name' GROUP BY consumer; COMMIT";
}

my @actions = (
	(\&repartition) x 3,
	(\&skip_one) x 2,
	\&mend_and_retry,
	sub { set_batch_size(pick(1, 2, 7, 50, 1000)) },
	sub { "SELECT retry('" . pick(@async) . "')" },
	sub { "SELECT wait_for('" . pick(@all) . "', allow_parked => true)" },
	sub { "SELECT rebuild('" . pick(@all) . "')" },
	sub { "SELECT rebuild_key('" . pick(qw(by_stream teams kept_inline)) . "', 'team-" . int(rand 12) . "')" },
	sub { "SELECT rebuild_key('by_group', '" . int(rand 20) . "')" },
	sub { "SELECT setval('" . pick(qw(deadlocks kills)) . "', 2, false)" },
	sub { q{SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type = 'event_store worker'} },
	sub { 'BEGIN; ' . append_some() . '; ROLLBACK' });

sub compare_with_replay
{
	my ($when) = @_;

	for my $name (@all)
	{
		$main->query("SELECT wait_for('$name')");
		is($main->query("TABLE $name ORDER BY 1"), $main->query("TABLE ${name}_replay ORDER BY 1"), "$name, $when");
	}
	return;
}

$main->query(slurp_file('test/t/020_projection_model.sql'));
$main->query("SELECT create_projection('$_', $definitions{$_})") for @async;
$main->query(q{SELECT create_projection('kept_inline', 'kept_inline', categories => '{team}', mode => 'inline')});

for my $round (1 .. $ROUNDS)
{
	$main->query(append_some() . '; ' . pick(@actions)->()) for 1 .. $STEPS_EACH;
	$main->query(mend_and_retry());
	compare_with_replay("round $round");
}

$main->query(set_batch_size(100));
$main->query("UPDATE $_ SET digest = -1; SELECT rebuild('$_')") for @all;
compare_with_replay('rebuilt');

cmp_ok($parked_seen, '>', 0, 'keys were parked on the way');
$node->wait_for_query('SELECT count(*) FROM staged_rows', 0);
pass('no staged row is left');

done_testing();
