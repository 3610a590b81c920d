# Clients use every feature at once while the server is crashed again and again. The store must equal
# the model in 116_torture.sql, and keep what it promised to clients, which only this script remembers.
# The seed fixes what each client does and each crash, but not how they interleave.
use strict;
use warnings FATAL => 'all';

use Test::More;
use Time::HiRes qw(sleep);

use EventStore::Test qw(start_node seed);

my $CRASHES = $ENV{CRASHES} // 6;
my $CRASHES_PER_CHECK = 25;

seed();

# With a slow WAL writer, crashes do undo asynchronous commits.
my $node = start_node('main', settings => <<~'CONF');
	search_path = 'public, event_store'
	restart_after_crash = on
	wal_writer_delay = 10s
	deadlock_timeout = 100ms
	event_store.batch_size = 500
	jit = off
	torture.round = 0
	CONF
$node->query('\i test/t/116_torture.sql');

my (@acknowledged, @read, @errors, %tally);

sub cursor
{
	return @read ? $read[-1] =~ s/ .*//r : 0;
}

sub start_clients
{
	my ($round) = @_;
	my @calls = ((q{act('write')}) x 3, q{act('administer')}, ('consume(true)') x 2, 'follow_feed(' . cursor() . ')');
	my @clients = map { $node->session } @calls;

	$clients[$_]->start("SET torture.round = $round; SELECT setseed(" . rand() . "); CALL $calls[$_]") for 0 .. $#calls;
	return @clients;
}

sub collect
{
	my ($client) = @_;
	my $messages = $client->finish->{messages};

	push @acknowledged, $messages =~ /^NOTICE:  00000: acknowledged (.*)\n/mg;
	push @read, $messages =~ /^NOTICE:  00000: read (.*)\n/mg;
	$tally{"refusals: $_"}++ for $messages =~ /^NOTICE:  00000: refused (.*)\n/mg;
	push @errors, $messages =~ /^((?:ERROR|PANIC): .*(?:\n(?:DETAIL|CONTEXT|PL|SQL).*)*)/mg;
	return;
}

# The postmaster answers the death of any child by ending the rest and recovering.
sub crash
{
	my ($admin, $client, $victim) = @_;
	my $log_offset = -s $node->logfile;
	my $pid = $victim eq 'backend' ? $client->pid : $admin->query(
		"SELECT min(pid) FROM pg_stat_activity WHERE backend_type = 'event_store $victim'");

	if ($pid && kill 'KILL', $pid)
	{
		$node->wait_for_log(qr/ready to accept connections/, $log_offset);
		$tally{"crashes: $victim killed"}++;
		return;
	}
	$node->stop('immediate');
	$node->start;
	$tally{'crashes: immediate stop'}++;
	return;
}

sub run_round
{
	my ($round) = @_;
	my @clients = start_clients($round);
	my $admin = $node->session;

	# Killing a worker that has just exited would crash nothing, so its termination is waited for.
	my @meddling = (
		'CHECKPOINT', 'VACUUM stored_events, stored_tags, model', 'SELECT', 'SELECT',
		q{SELECT pg_terminate_backend(min(pid), 60000) FROM pg_stat_activity WHERE backend_type = 'event_store worker'});

	# These pauses are the length of the load, not waits for anything.
	sleep(0.05 + rand 0.2);
	$admin->query($meddling[ rand @meddling ]);
	sleep(rand 0.2);
	crash($admin, $clients[ rand @clients ], (qw(server backend worker launcher))[ rand 4 ]);
	collect($_) for @clients;
	return;
}

# Sends lines that the clients reported, and returns a query of their words.
sub words_of
{
	my ($columns, @lines) = @_;
	return "SELECT $columns FROM unnest('{" . join(',', @lines) . q|}'::text[]) line, string_to_array(line, ' ') w
		WHERE NOT w && ARRAY(TABLE deleted_streams)|;
}

sub check_all
{
	my ($round) = @_;
	my $session = $node->session;
	my $differences = sub { $session->query("SELECT differences(\$a\$$_[0]\$a\$, \$b\$$_[1]\$b\$)") };

	is(join("\n", splice @errors), '', "after $round crashes: no client has met an unexpected error");
	is($session->query(q{SELECT name, error FROM projections WHERE status = 'failed'}), '', 'no projection has failed');
	$node->wait_for_query('SELECT count(*) FROM timers', 0);
	$session->query(<<~'SQL');
		DELETE FROM broken_streams;
		SELECT resume(), retry('chains');
		CALL consume(careless => false);
		SELECT wait_for(name, '50 s') FROM projections WHERE mode <> 'live'
		SQL

	# Retention goes on cutting. Otherwise read_all would take a later snapshot than the rest of its check.
	$session->query(q{SET default_transaction_isolation = 'repeatable read'});
	is($session->query("SELECT differences(store, model) FROM checks WHERE name = '$_'"), '', "equal to the model: $_")
	  for split /\n/, $session->query('SELECT name FROM checks');

	my $promised = words_of('w[1], w[2], w[3]', @acknowledged);
	is($session->query("$promised EXCEPT ALL SELECT stream, version::text, data->>'amount' FROM events LIMIT 5"),
		'', 'every acknowledged append is there');
	is( $differences->(
			words_of('w[1]::bigint, w[2], w[3], w[4]', grep { !/sensor/ } @read),
			q{SELECT position, stream, version::text, data->>'amount' FROM events WHERE type <> 'sensor' AND position <= } . cursor()),
		'', 'the reader of the feed has had each event up to its cursor once, and none that was lost');
	return;
}

for my $round (1 .. $CRASHES)
{
	run_round($round);
	check_all($round) if $round % $CRASHES_PER_CHECK == 0 || $round == $CRASHES;
	last if !Test::More->builder->is_passing;
}

my $log = PostgreSQL::Test::Utils::slurp_file($node->logfile);
is(join("\n", $log =~ /^(.*(?:terminated by signal (?!9:)|PANIC:|TRAP:|WARNING:.*(?:leak|not closed|still)).*)/mg),
	'', 'the server crashed only when it was told to');

@tally{ 'acknowledged appends', 'events read from the feed' } = (scalar @acknowledged, scalar @read);
$tally{'fired timers'} = $node->query(q{SELECT count(*) FROM events WHERE metadata ? 'due_at'});
$tally{'truncated events'} = $node->query(q{SELECT sum(first_version - 1) FROM streams WHERE category = 'sensor'});
cmp_ok($tally{$_}, '>', $CRASHES, "there were $_") for 'acknowledged appends', 'events read from the feed', 'fired timers';
note("tally: $_: $tally{$_}") for sort keys %tally;

done_testing();
