# The programs in examples/ on real drivers, and the traps that docs/drivers.md names.
use strict;
use warnings FATAL => 'all';

use IPC::Run ();
use JSON::PP qw(decode_json);
use Test::More;

use EventStore::Test qw(start_node wait_until);

my $node = start_node('main', settings => q{search_path = 'public, event_store'});
my $python = $ENV{PYTHON} // 'python3';
my ($session, $rival) = ($node->session, $node->session);

local @ENV{qw(PGHOST PGPORT PGDATABASE)} = ($node->host, $node->port, 'postgres');

sub output_of
{
	my (@command) = @_;

	IPC::Run::run(\@command, '>&', \my $output);
	return $output =~ s/\n\z//r;
}

sub check_withdraw
{
	my ($language, $stream, $way, @program) = @_;
	my @withdraw = (@program, $stream, 30, @{$way});

	$session->query(qq{SELECT append('$stream', 'Deposited', '{"amount": 100}')});
	is(output_of(@withdraw), 70, "$language: withdraws @{$way}");

	# It finds a balance of 70, and then has to wait for the rival.
	$rival->query(qq{BEGIN; SELECT append('$stream', 'Withdrawn', '{"amount": 25}')});
	my $racer = IPC::Run::start(\@withdraw, '>&', \my $output);
	$node->wait_for_query('SELECT count(*) FROM pg_locks WHERE NOT granted', 1);
	$rival->query('COMMIT');
	$racer->finish;
	is($output, "15\n", 'decides on what the rival has left');
	is(output_of(@withdraw), 'only 15 left', 'refuses to overdraw');
	is($session->query("SELECT stream_version('$stream')"), 4, 'and appends nothing then');
	return;
}

sub check_relay
{
	my ($language, @program) = @_;

	$session->query(
		"SELECT create_subscription('$language', '{$language}', partitions => 2, max_attempts => 2)");
	my $relay = IPC::Run::start([ @program, $language ], '>&', \my $output);
	my $waited = $session->run(<<~"SQL");
		SELECT append('$language-bad', 'Deposited'), append('$language-2', 'Deposited', '{"amount": 1}');
		SELECT wait_for('$language', allow_parked => true);
		SQL
	is($waited->{messages}, '', "$language: the relay catches up");
	wait_until('it has published', sub { $relay->pump_nb; ($output // '') =~ tr/\n// >= 5 });
	$relay->kill_kill;

	my @published = map { decode_json($_) } split /\n/, $output;
	is( join("\n",
			map { join '|', @{$_}{qw(id stream version)}, $_->{data}{amount} }
			  (grep { $_->{stream} =~ /1\z/ } @published), (grep { $_->{stream} !~ /1\z/ } @published)),
		$session->query(<<~"SQL"), 'having published each event once, in order');
			SELECT id, stream, version, data->'amount' FROM read_all(categories => '{$language}')
			WHERE data ? 'amount'
			SQL
	is($session->query("SELECT key, error FROM dead_letters WHERE consumer = '$language'"),
		"$language-bad|no amount", 'but the one that it cannot');
	return;
}

$node->query('\i examples/bank.sql');
for my $driver ([ 'python', $python, 'py' ], [ 'node', 'node', 'js' ])
{
	my ($language, $interpreter, $suffix) = @{$driver};
	my @withdraw = ($interpreter, "examples/$language/withdraw.$suffix");

	check_withdraw($language, "$language-1", [], @withdraw);
	check_withdraw($language, "account-$language", ['--in-database'], @withdraw);
	check_relay($language, $interpreter, "examples/$language/relay.$suffix");
}

is(output_of($python, '-c', <<~'PYTHON'), <<~'EXPECTED' =~ s/\n\z//r, q{psycopg's traps});
	import json, psycopg
	from psycopg.types.json import Json, Jsonb
	conn = psycopg.connect(autocommit=True)
	def show(sql, *values):
	    try:
	        print(repr(conn.execute(sql, values).fetchone()[0]))
	    except psycopg.Error as error:
	        print(error.sqlstate or type(error).__name__)
	for data in {}, Json({}), Jsonb(json.dumps({})), Jsonb({}):
	    show("SELECT append('trap-1', 'T', %s)", data)
	show("SELECT count(*) FROM receive('python', wait => %s)", 1)
	show("SELECT '9007199254740993.5'::jsonb")
	PYTHON
	ProgrammingError
	42883
	22023
	1
	42883
	9007199254740994.0
	EXPECTED

is(output_of('node', '-e', <<~'JAVASCRIPT'), <<~'EXPECTED' =~ s/\n\z//r, q{pg's traps});
	const client = new (require('pg').Client)();
	const show = (text, ...values) => client.query({ text, values, rowMode: 'array' })
	  .then(({ rows }) => console.log(JSON.stringify(rows[0][0])), (error) => console.log(error.code));
	client.connect().then(async () => {
	  await show("SELECT append_batch('trap-2', $1)", [{ type: 'T' }]);
	  await show("SELECT append_batch('trap-2', $1)", JSON.stringify([{ type: 'T' }]));
	  await show('SELECT $1::interval::text', 5000);
	  await show("SELECT '9007199254740993'::jsonb");
	  await show("SELECT '2020-01-01 00:00:00.123456Z'::timestamptz");
	  await client.end();
	});
	JAVASCRIPT
	22P02
	"1"
	"01:23:20"
	9007199254740992
	"2020-01-01T00:00:00.123Z"
	EXPECTED

done_testing();
