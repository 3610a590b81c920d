# Read, decide and append: a withdrawal that must not overdraw, through Node's pg with 16 connections.
use strict;
use warnings FATAL => 'all';

use Bench qw(compare each_of expect run_seconds);
use Bench::Database;
use Bench::Workload qw(payload);

my $DATA = q{'} . payload() . q{'::jsonb};
my $WITHDRAWN = qq[$DATA || jsonb_build_object('amount', amount)];
my $CHANGE = q{(%s->>'amount')::numeric * CASE %s WHEN 'Withdrawn' THEN -1 ELSE 1 END};

# Each store's way to append a deposit, and its own function. The peers' functions lock the one stream,
# and sum it with a plain query. Ours is the manual's, which alone looks for a repeat, beside a running projection.
my %DEPOSIT = (
	'event_store' => q{event_store.append(stream, 'Deposited', data)},
	'Message DB' => q{write_message(gen_random_uuid()::text, stream, 'Deposited', data)},
	'Emmett' => q{emt_append_to_stream(ARRAY[gen_random_uuid()::text], ARRAY[data], '{"{}"}', '{1}', '{Deposited}',
		'{E}', stream, 'account', NULL, 'emt:default')});
my $HEAD = 'CREATE FUNCTION withdraw(account text, amount numeric, command_id uuid) RETURNS void LANGUAGE plpgsql AS $$';
my %FUNCTION = (
	'event_store' => <<~"SQL",
		CREATE TABLE balances (account text PRIMARY KEY, balance numeric NOT NULL DEFAULT 0);
		CREATE FUNCTION balance(s balances, e event_store.event) RETURNS balances
			RETURN ROW(s.account, s.balance + ${\ sprintf $CHANGE, 'e.data', 'e.type'})::balances;
		SELECT event_store.create_projection('balances', 'balance', categories => '{account}');
		SELECT event_store.wait_for('balances');
		$HEAD
		DECLARE
			s jsonb := event_store.lock_state('balances', account);
			repeated bool := EXISTS (SELECT FROM event_store.events WHERE id = command_id);
		BEGIN
			IF NOT repeated AND coalesce((s->>'balance')::numeric, 0) < amount THEN RAISE 'overdrawn'; END IF;
			PERFORM event_store.append(account, 'Withdrawn', $WITHDRAWN, id => command_id);
		END \$\$
		SQL
	'Message DB' => <<~"SQL",
		$HEAD
		BEGIN
			PERFORM pg_advisory_xact_lock(hashtext(account));
			IF (SELECT sum(${\ sprintf $CHANGE, 'data', 'type'}) FROM messages WHERE stream_name = account) < amount THEN
				RAISE 'overdrawn';
			END IF;
			PERFORM write_message(command_id::text, account, 'Withdrawn', $WITHDRAWN);
		END \$\$
		SQL
	'Emmett' => <<~"SQL");
		$HEAD
		DECLARE
			version bigint := stream_position FROM emt_streams
				WHERE stream_id = account AND partition = 'emt:default' AND NOT is_archived FOR UPDATE;
		BEGIN
			IF (SELECT sum(${\ sprintf $CHANGE, 'message_data', 'message_type'}) FROM emt_messages
				WHERE stream_id = account AND partition = 'emt:default' AND NOT is_archived) < amount THEN
				RAISE 'overdrawn';
			END IF;
			PERFORM emt_append_to_stream(ARRAY[command_id::text], ARRAY[$WITHDRAWN], '{"{}"}', '{1}', '{Withdrawn}',
				'{E}', account, 'account', version, 'emt:default');
		END \$\$
		SQL

# The store, and the arguments of commands.mjs that say how it is used.
my %CONTENDERS = (
	'event_store, in a function' => [ 'event_store', 'function' ],
	'event_store, in the client' => [ 'event_store', 'event_store' ],
	'event_store, client backing off' => [ 'event_store', 'event_store', 'back_off' ],
	'event_store, plain appends' => [ 'event_store', 'append' ],
	'Message DB' => [ 'Message DB', 'message_db' ],
	'Message DB, backing off' => [ 'Message DB', 'message_db', 'back_off' ],
	'Message DB, in a function' => [ 'Message DB', 'function' ],
	'Emmett' => [ 'Emmett', 'emmett' ],
	'Emmett, backing off' => [ 'Emmett', 'emmett', 'back_off' ],
	'Emmett, in a function' => [ 'Emmett', 'function' ]);
my ($OURS, $PLAIN) = ('event_store, in a function', 'event_store, plain appends');

sub command_rate
{
	my ($name, $accounts, $events_each, $then) = @_;
	my ($store, $way, $retry) = @{ $CONTENDERS{$name} };
	my $database = Bench::Database->new($store);
	my $events = $accounts * $events_each;

	$database->query(<<~"SQL");
		SELECT count(*) FROM (
			SELECT 'account-' || n % $accounts, $DATA || '{"amount": 1000000}' FROM generate_series(1, $events) n
		) e (stream, data), LATERAL $DEPOSIT{$store} a
		SQL
	$database->query($FUNCTION{$store}) if $way eq 'function';
	$database->query($then) if $then;
	$database->query('ANALYZE');

	my ($count, $per_second) = $database->run_node_js('commands.mjs', $way, $accounts, run_seconds(), $retry // 'at_once');
	expect('events stored', $database->event_count, $events + $count);
	return $per_second;
}

# Forty-odd runs have to fit in the time of a suite.
local $ENV{ROUNDS} = $ENV{ROUNDS} || 2;
local $ENV{SECS} = $ENV{SECS} || 1.5;

for my $line ([ '500 accounts', 500, 4 ], [ 'one account', 1, 40 ])
{
	my ($title, $accounts, $times_faster) = @{$line};

	compare("Commands on $title of 30 events or more, 16 connections, durable",
		unit => 'commands/s',
		contenders => each_of([ sort keys %CONTENDERS ], sub { command_rate(@_, $accounts, 30) }),
		targets => [
			{ of => $OURS, to => [ 'Message DB', 'Emmett' ], at_least => $times_faster },
			{ of => $OURS, to => [ 'Message DB, backing off', 'Emmett, backing off' ] },
			{ of => $OURS, to => [ 'Message DB, in a function', 'Emmett, in a function' ] },
			{ of => 'event_store, in the client', to => [ 'Message DB', 'Emmett' ] },
			{ of => $OURS, to => $PLAIN, $accounts == 1 ? (at_least => 0.7) : () },
		]);
}

my $NO_SNAPSHOTS = <<~'SQL';
	SELECT event_store.pause('balances');
	SELECT event_store.create_projection('balances', 'balance', categories => '{account}', snapshot_every => 100)
	SQL
compare('Commands on one long account, while workers make no snapshots',
	unit => 'commands/s',
	contenders => [
		'30 events' => sub { command_rate($OURS, 1, 30, $NO_SNAPSHOTS) },
		'100,000 events' => sub { command_rate($OURS, 1, 100_000, $NO_SNAPSHOTS) },
	],
	targets => [ { of => '100,000 events', to => '30 events', at_least => 0.9 } ]);
