# Projections: catching up, rebuilding, delay, their cost to writers, and memory.
use strict;
use warnings FATAL => 'all';

use FindBin;

use Bench qw(compare expect peak_megabytes percentile run_seconds seconds_taken);
use Bench::Database;
use Bench::Workload qw(append_rate history loaded_database);

my $SIGNED_AMOUNT = q{CASE type WHEN 'Withdrawn' THEN -1 ELSE 1 END * (data->>'amount')::numeric};
my $WAIT = q{SELECT event_store.wait_for('balances', '10min');};
my $MAX_WORKER_MEGABYTES = 256;

sub define_read_models
{
	my ($database) = @_;
	my $is_message_db = $database->store->{template} ? 'true' : 'false';

	$database->query("\\set is_message_db $is_message_db\n\\i '$FindBin::Bin/projection.sql'");
	return $database;
}

sub create_sql
{
	my ($arguments) = @_;

	$arguments .= q{, categories => '{account}'} if $arguments !~ /categories/;
	return "SELECT event_store.create_projection('balances', $arguments);";
}

# Gives every other account an owner, who follows it.
sub link_owners
{
	my ($database, $first, $accounts) = @_;

	$database->query(<<~"SQL");
		SELECT count(event_store.append('owner-' || n, 'Linked',
		                                jsonb_build_object('account', 'account-' || n)))
		FROM generate_series($first, $accounts - 1, 2) n
		SQL
	return;
}

# A query that sums up a table of balances, so that a wrong one in any row shows.
sub fingerprint_sql
{
	my ($table) = @_;
	return "SELECT count(*), sum(balance * (1 + split_part(account, '-', 2)::int)) FROM $table";
}

# A loaded store, and the fingerprint of its true balances. Half of the owners come before the
# history and half after it, so that following is timed on both later and earlier events.
my %fixtures;

sub fixture
{
	my ($store, $accounts, $versions) = @_;
	my $has_owners = $store eq 'event_store' && $versions > 3;

	return $fixtures{"@_"} //= do
	{
		my $events = history($accounts, 0, $accounts * $versions);
		my $database = loaded_database($store, $accounts, $versions,
			sub { link_owners(@_, 0, $accounts) if $has_owners });

		link_owners($database, 1, $accounts) if $has_owners;
		+{
			database => define_read_models($database),
			count => $accounts * $versions,
			fingerprint => $database->query(
				"WITH e AS ($events), b (account, balance) AS "
				  . "(SELECT stream, sum($SIGNED_AMOUNT) FROM e GROUP BY stream) "
				  . fingerprint_sql('b')),
		};
	};
}

# Runs $before, then times $work, which must leave the true balances. Returns events per second.
sub fold_rate
{
	my ($fixture, $before, $work) = @_;
	my $session = $fixture->{database}->session;

	$session->query($before);
	my $seconds = seconds_taken(sub { $session->query($work) });
	expect('balances', $session->query(fingerprint_sql('balances')), $fixture->{fingerprint});
	return $fixture->{count} / $seconds;
}

my $RESET = q{SELECT event_store.drop_projection('balances', missing_ok => true); TRUNCATE balances;};

sub catch_up
{
	my ($size, $arguments) = @_;
	return sub { fold_rate(fixture('event_store', @{$size}), $RESET, create_sql($arguments) . $WAIT) };
}

# Every row is spoilt first, so the rebuild has to write them all.
sub rebuild
{
	my ($size, $arguments) = @_;
	my $before = $RESET . create_sql($arguments) . $WAIT . 'UPDATE balances SET balance = -1;';

	return sub {
		fold_rate(fixture('event_store', @{$size}), $before,
			"SELECT event_store.rebuild('balances'); $WAIT");
	};
}

sub baseline
{
	my ($size) = @_;

	return sub {
		fold_rate(fixture('Message DB', @{$size}),
			'TRUNCATE balances; UPDATE checkpoint SET position = 0', 'CALL consume()');
	};
}

sub group_by
{
	my ($size) = @_;

	return sub {
		fold_rate(fixture('Message DB', @{$size}), 'TRUNCATE balances',
			"INSERT INTO balances SELECT stream_name, sum($SIGNED_AMOUNT) FROM messages GROUP BY 1");
	};
}

my $size = [ 5000, 60 ];
my $SQL = q{reducer => 'sql_reducer'};
my $PLPGSQL = q{reducer => 'plpgsql_reducer'};

compare('Fold 300,000 events into 5,000 balances',
	unit => 'events/s',
	contenders => [
		'SQL reducer' => catch_up($size, $SQL),
		'SQL reducer, rebuild' => rebuild($size, $SQL),
		'SQL reducer, 2 partitions' => catch_up($size, "$SQL, partitions => 2"),
		'PL/pgSQL reducer' => catch_up($size, $PLPGSQL),
		'PL/pgSQL reducer, rebuild' => rebuild($size, $PLPGSQL),
		'PL/pgSQL reducer, 2 partitions' => catch_up($size, "$PLPGSQL, partitions => 2"),
		'handler' => catch_up($size, q{handler => 'handler'}),
		'handler, 2 partitions' => catch_up($size, q{handler => 'handler', partitions => 2}),
		'follows' => catch_up($size,
			q{reducer => 'following_reducer', categories => '{owner}', follows => '{account}'}),
		'baseline' => baseline($size),
		'one GROUP BY' => group_by($size),
	],
	targets => [
		{ of => 'SQL reducer', to => 'baseline', at_least => 12 },
		{ of => 'SQL reducer, rebuild', to => 'baseline', at_least => 12 },
		{ of => 'SQL reducer, 2 partitions', to => 'baseline', at_least => 20 },
		{ of => 'PL/pgSQL reducer', to => 'baseline', at_least => 6 },
		{ of => 'PL/pgSQL reducer, rebuild', to => 'baseline', at_least => 6 },
		{ of => 'PL/pgSQL reducer, 2 partitions', to => 'PL/pgSQL reducer', at_least => 1.6 },
		{ of => 'handler', to => 'baseline', at_least => 2 },
		{ of => 'handler, 2 partitions', to => 'baseline' },
		{ of => 'follows', to => 'baseline', at_least => 1 },
		{ of => 'SQL reducer', to => 'one GROUP BY' },
	]);
undef %fixtures;

my $million = [ 1_000_000, 3 ];

compare('Fold a million keys of 3 events each',
	unit => 'events/s',
	rounds => 1,
	contenders => [
		'PL/pgSQL reducer' => catch_up($million, $PLPGSQL),
		'baseline' => baseline($million),
	],
	targets => [ { of => 'PL/pgSQL reducer', to => 'baseline', at_least => 2 } ]);

sub peak_worker_megabytes
{
	my ($database, $work) = @_;
	my $observer = $database->session;
	my $workers = q{SELECT pid FROM pg_stat_activity
		WHERE datname = current_database() AND backend_type = 'event_store worker'};

	return (peak_megabytes($database->session, $work, sub { split /\n/, $observer->query($workers) }))[1];
}

sub memory_for_many_keys
{
	my $fixture = fixture('event_store', @{$million});
	my $database = $fixture->{database};

	$database->query($RESET);
	my $peak = peak_worker_megabytes($database, create_sql($PLPGSQL) . $WAIT);
	expect('balances', $database->query(fingerprint_sql('balances')), $fixture->{fingerprint});
	return $peak;
}

sub memory_for_large_events
{
	my $database = define_read_models(Bench::Database->new('event_store'));

	$database->query(<<~'SQL');
		SELECT count(event_store.append('file-' || n, 'Saved',
		                                jsonb_build_object('text', repeat(md5(n::text), 131072))))
		FROM generate_series(1, 100) n
		SQL
	my $peak = peak_worker_megabytes($database, <<~'SQL');
		SELECT event_store.create_projection('files', reducer => 'latest_data');
		SELECT event_store.wait_for('files', '10min');
		SQL
	expect('megabytes projected',
		$database->query(q{SELECT sum(length(state->>'text')) / 2 ^ 20 FROM files}), 400);
	return $peak;
}

my @memory = (
	'a million keys' => \&memory_for_many_keys,
	'100 events and states of 4 MB' => \&memory_for_large_events);

compare(q{A worker's peak private memory},
	unit => 'MB',
	rounds => 1,
	contenders => \@memory,
	targets => [ map { +{ of => $_, at_most => $MAX_WORKER_MEGABYTES } } @memory[ 0, 2 ] ]);
undef %fixtures;

sub database_with_projection
{
	my $database = define_read_models(Bench::Database->new('event_store'));

	$database->query(create_sql($PLPGSQL) . $WAIT);
	return $database;
}

sub top_append_rate
{
	return append_rate(Bench::Database->new('event_store'), clients => 32);
}

sub light_delay
{
	my $database = database_with_projection();

	$database->query("CALL probe_delays('" . run_seconds() . "s')");
	return percentile(0.5, split /\n/, $database->query('TABLE delays'));
}

sub loaded_delay
{
	my $rate = int(top_append_rate() / 2);
	my $database = database_with_projection();
	my $seconds = 2 * run_seconds();

	my $reached = append_rate($database,
		clients => 32,
		rate => $rate,
		seconds => $seconds,
		meanwhile => sub { $database->query("CALL probe_delays('${seconds}s')") });
	die "writers reached only $reached of $rate events/s\n" if $reached < 0.9 * $rate;
	return percentile(0.99, split /\n/, $database->query('TABLE delays'));
}

compare('From commit to visible row',
	unit => 'ms',
	contenders => [ 'median, lightly loaded' => \&light_delay, 'p99, at half the top rate' => \&loaded_delay ],
	targets => [
		{ of => 'median, lightly loaded', at_most => 2 },
		{ of => 'p99, at half the top rate', at_most => 20 },
	]);

sub rate_with_projection
{
	my $database = database_with_projection();
	my $rate = append_rate($database, clients => 32);

	# A projection that had fallen behind would have cost the writers less than its due.
	my $seconds_behind = seconds_taken(sub { $database->query($WAIT) });
	die "the projection was $seconds_behind s behind\n" if $seconds_behind > 0.25;
	expect('deposits projected', $database->query('SELECT sum(balance)::bigint / 25 FROM balances'),
		$database->event_count);
	return $rate;
}

sub rate_with_idle_projections
{
	my $database = define_read_models(Bench::Database->new('event_store'));

	$database->query(<<~'SQL');
		SELECT event_store.create_projection('other' || n, reducer => 'latest_data',
		                                     categories => ARRAY['other' || n])
		FROM generate_series(1, 200) n;
		SELECT event_store.append('other' || n || '-1', 'Opened') FROM generate_series(1, 200) n;
		SELECT event_store.wait_for('other' || n) FROM generate_series(1, 200) n;
		SQL
	return append_rate($database, clients => 32);
}

compare('Cost to 32 durable writers',
	unit => 'events/s',
	contenders => [
		'no projection' => \&top_append_rate,
		'one projection' => \&rate_with_projection,
		'200 on other categories' => \&rate_with_idle_projections,
	],
	targets => [
		{ of => 'one projection', to => 'no projection', at_least => 0.75 },
		{ of => '200 on other categories', to => 'no projection', at_least => 0.95 },
	]);
