# Admin calls and failure paths at one size and at ten times that, which should cost ten times as much.
use strict;
use warnings FATAL => 'all';

use FindBin;

use Bench qw(compare each_of expect peak_megabytes seconds_taken);
use Bench::Database;

my $SCALE = $ENV{SCALE} || 1;
my $WAIT = q{SELECT wait_for('p', '10min', allow_parked => true);};
my $BAD = q{jsonb_build_object('n', 'x', 'key', i)};
my $GOOD = q{jsonb_build_object('n', i, 'key', i, 'name', 'Ann')};
my $EVERY_OTHER_BAD = "CASE i % 2 WHEN 0 THEN $GOOD ELSE $BAD END";
my $PARKED = 'SELECT parked_keys FROM projections';
my $ROWS = 'SELECT count(*) FROM p';
my $SKIP_ALL = 'SELECT count(skip(consumer, position)) FROM dead_letters;';
my $FORGET_ALL = q{SELECT sum(forget(stream)) FROM streams WHERE stream LIKE 'user-%';};

# The store's tables are analyzed while empty, which tempts the planner most.
sub new_session
{
	my $database = Bench::Database->new('event_store');
	my $session = $database->session;

	$session->query(<<~"SQL");
		SET search_path = public, event_store;
		SET synchronous_commit = off;
		SET client_min_messages = error;
		\\i '$FindBin::Bin/growth.sql'
		ANALYZE;
		SQL
	return ($database, $session);
}

# In all SQL here, :n is the size. In the stream and the data, i counts from 1 to that.
sub events
{
	my ($stream, $data, $type) = @_;

	$type //= 'T';
	return "INSERT INTO events (stream, type, data) SELECT $stream, '$type', $data FROM generate_series(1, :n) i;";
}

sub reducer
{
	my ($arguments) = @_;
	return "SELECT create_projection('p', 'keep_n'" . ($arguments ? ", $arguments" : '') . ');';
}

# Each step is a title, the SQL to time, and a query with what it must then return, as an expression.
# A step with no title only prepares for the next. All steps of a size run in turn on one database.
sub story
{
	my ($size, @steps) = @_;
	my @sizes = map { int($_ * $size * $SCALE) } 1, 10;
	my %taken;

	return if defined $ENV{ONLY} && !grep { $_->[0] && $_->[0] =~ /$ENV{ONLY}/i } @steps;
	for my $step (grep { $_->[0] } @steps)
	{
		compare($step->[0],
			unit => 'ms',
			rounds => 1,
			contenders => each_of(\@sizes, sub { ($taken{ $_[0] } //= run_steps($_[0], @steps))->{ $step->[0] } }),
			targets => [ { of => $sizes[1], to => $sizes[0], at_most => 15 } ]);
	}
	return;
}

sub run_steps
{
	my ($size, @steps) = @_;
	my ($database, $session) = new_session();
	my %milliseconds;

	$session->query("\\set n $size");
	for my $step (@steps)
	{
		my ($title, $sql, $query, $expected) = @{$step};

		$milliseconds{$title} = 1000 * seconds_taken(sub { $session->query($sql) });
		expect($title, $session->query($query), $session->query("SELECT $expected")) if $query;
	}
	return \%milliseconds;
}

my $KEYS = q{'user-' || i};

story(5000,
	[ '', events($KEYS, $BAD) ],
	[ 'Keys: parking all', reducer() . $WAIT, $PARKED, ':n' ],
	[ 'Keys: health and the views', 'SELECT count(*) FROM health(); TABLE projections; SELECT count(error) FROM dead_letters' ],
	[ 'Keys: a retry that fails again', "SELECT retry('p'); $WAIT", 'SELECT sum(attempts) FROM dead_letters', '2 * :n' ],
	[ 'Keys: skipping all', "$SKIP_ALL $WAIT", $PARKED, 0 ],
	[ 'Keys: a rebuild past the skips', "SELECT rebuild('p'); $WAIT", $PARKED, 0 ],
	[ '', events($KEYS, $BAD) . $WAIT ],
	[ '', 'CALL mend();' ],
	[ 'Keys: a retry of each', "SELECT sum(retry(consumer, key)) FROM dead_letters; $WAIT", $ROWS, ':n' ],
	[ 'Keys: rebuild_key of each', "SELECT count(rebuild_key('p', key)) FROM p; $WAIT", $ROWS, ':n' ],
	[ 'Keys: drop_projection', q{SELECT drop_projection('p')} ]);

story(5000,
	[ '', events($KEYS, $EVERY_OTHER_BAD) ],
	[ 'Keys: parking every other, in 8 partitions', reducer('partitions => 8') . $WAIT, $PARKED, ':n / 2' ],
	[ 'Keys: repartitioning', reducer('partitions => 3') . $WAIT, $PARKED, ':n / 2' ],
	[ 'Keys: an event held for each', events($KEYS, $GOOD) . $WAIT, 'SELECT sum(held_events) FROM dead_letters', ':n / 2' ],
	[ 'Keys: catch_up after a retry', q{BEGIN; CALL mend(); SELECT retry('p'), catch_up('p'); COMMIT}, $ROWS, ':n' ]);

story(20_000,
	[ '', reducer() ],
	[ 'Held events: holding', events(q{'user-1'}, $BAD) . $WAIT, 'SELECT held_events FROM dead_letters', ':n - 1' ],
	[ 'Held events: releasing', "CALL mend(); SELECT retry('p'); $WAIT", 'SELECT version FROM p', ':n' ]);

story(2000,
	[ '', events(q{'user-' || i % 100}, $BAD) ],
	[ 'Key function: parking all', reducer(q{key => 'key_of'}) . $WAIT, $PARKED, ':n' ],
	[ 'Key function: a retry', "CALL mend(); SELECT retry('p'); $WAIT", $ROWS, ':n' ],
	[ 'Key function: events with no key', events($KEYS, q{'{"key": "x"}'}) . $WAIT, $PARKED, ':n' ],
	[ 'Key function: skipping those', "$SKIP_ALL $WAIT", $PARKED, 0 ]);

story(1000,
	[ '', events($KEYS, q{jsonb_build_object('n', i / 2)}) ],
	[ 'Unique values: parking the losers', "SELECT create_projection('p', 'keep_unique'); $WAIT", $PARKED, ':n / 2 - 1' ],
	[ 'Unique values: a rebuild', "SELECT rebuild('p'); $WAIT", $PARKED, ':n / 2 - 1' ],
	[ 'Unique values: a retry', "SELECT retry('p'); $WAIT", $PARKED, ':n / 2 - 1' ]);

story(2000,
	[ '', events($KEYS, $EVERY_OTHER_BAD) ],
	[ 'Handler: parking every other stream', "SELECT create_projection('p', handler => 'reserve', categories => '{user}'); $WAIT", $PARKED, ':n / 2' ],
	[ 'Handler: skipping those', "$SKIP_ALL $WAIT", $PARKED, 0 ]);

my $FOLLOWING = reducer(q{categories => '{team}', follows => '{user}'});
my $FOLLOWERS = events(q{'team-' || i}, q{'{"users": 1}'}, 'Follow');

story(2000,
	[ '', qq{SELECT append('user-1', 'Personal', '{"name": "Ann"}'); $FOLLOWING} ],
	[ 'Followers: following', $FOLLOWERS . $WAIT, $ROWS, ':n' ],
	[ 'Followers: forgetting their stream', "$FORGET_ALL $WAIT", 'SELECT count(*) FROM pending_erasures', 0 ],
	[ 'Followers: one bad event', qq{SELECT append('user-1', 'T', '{"n": "x"}'); $WAIT}, $PARKED, ':n' ],
	[ 'Followers: skipping it', "$SKIP_ALL $WAIT", $PARKED, 0 ],
	[ 'Followers: following a bad event', ($FOLLOWERS =~ s/team-/team-new/r) . $WAIT, $PARKED, ':n' ],
	[ 'Followers: deleting their stream while paused', "SELECT pause('p'), delete_stream('user-1'), resume('p'); $WAIT", $PARKED, 0 ]);

story(5000,
	[ '', $FOLLOWING ],
	[ 'Follows: many in one event', qq{SELECT append('team-1', 'Follow', jsonb_build_object('users', :n)); $WAIT}, 'SELECT count(*) FROM follows', ':n' ],
	[ 'Follows: rebuild_key', "SELECT rebuild_key('p', 'team-1'); $WAIT", 'SELECT count(*) FROM follows', ':n' ]);

for my $kind ([ 'async', '' ], [ 'inline', q{mode => 'inline'} ], [ 'key function', q{key => 'key_of'} ])
{
	my ($name, $arguments) = @{$kind};

	story(400,
		[ '', events($KEYS, $GOOD, 'Personal') . reducer($arguments) . $WAIT ],
		[ "Subjects: forgetting each, $name", "$FORGET_ALL $WAIT", q{SELECT count(*) FROM events WHERE data->>'name' = 'Ann'}, 0 ],
		[ "Deleted streams: deleting each, $name", "SELECT sum(delete_stream(stream)) FROM streams; $WAIT", $ROWS, 0 ]);
}

story(1000,
	[ '', events($KEYS, $GOOD) . q{SELECT create_subscription('s', max_attempts => 1, partitions => 8);} ],
	[ 'Subscription: parking all streams', 'CALL consume(:n, false)', 'SELECT parked_keys FROM subscriptions', ':n' ],
	[ 'Subscription: draining them after a retry', q{SELECT retry('s'); CALL consume(:n, true)}, 'SELECT count(*) FROM parked_keys', 0 ]);

story(2000,
	[ '', events($KEYS, $GOOD) ],
	[ 'Streams: closing each', 'SELECT count(close_stream(stream)) FROM streams' ],
	[ 'Streams: seal and verify', 'SELECT count(*) FROM seal(); SELECT count(*) FROM verify()' ]);

my $EACH = q{FROM (SELECT 'c' || i AS name FROM generate_series(1, :n) i) each;};

story(20,
	[ '', q{SELECT append('user-1', 'Personal', '{"name": "Ann"}')} ],
	[ 'Consumers: creating', "SELECT count(create_projection(name, 'keep_n')) $EACH SELECT count(wait_for(name)) $EACH" ],
	[ 'Consumers: health and the views', 'SELECT count(*) FROM health(); TABLE projections' ],
	[ 'Consumers: pause and resume', "SELECT count(pause(name)) $EACH SELECT resume()" ],
	[ 'Consumers: one forget', "$FORGET_ALL SELECT count(wait_for(name)) $EACH" ],
	[ 'Consumers: rebuilding', "SELECT count(rebuild(name)) $EACH SELECT count(wait_for(name)) $EACH" ],
	[ 'Consumers: dropping', "SELECT count(drop_projection(name)) $EACH", 'SELECT count(*) FROM projections', 0 ]);

story(6,
	[ '', events($KEYS, $EVERY_OTHER_BAD) =~ s/:n/5000/r ],
	[ 'Partitions: parking', reducer('partitions => least(:n, 64)') . $WAIT, $PARKED, 2500 ],
	[ 'Partitions: a retry', "CALL mend(); SELECT retry('p'); $WAIT", $ROWS, 5000 ]);

sub process_manager_seconds
{
	my ($partitions, $target) = @_;
	my ($database, $session) = new_session();
	my $count = int(50_000 * $SCALE);

	$session->query(events($KEYS, "jsonb_build_object('n', $target)") =~ s/:n/$count/r);
	my $seconds = seconds_taken(
		sub {
			$session->query(
				"SELECT create_projection('p', handler => 'reserve', categories => '{user}', partitions => $partitions); $WAIT");
		});
	expect('events handled', $session->query(q{SELECT count(*) FROM events WHERE type = 'Reserved'}), $count);
	return $seconds;
}

for my $line ([ '200 shared streams', 'abs(hashint4(i)) % 200', 1.5 ], [ 'streams of their own', 'i', 1 ])
{
	my ($streams, $target, $limit) = @{$line};

	compare("A process manager that appends to $streams",
		unit => 's',
		contenders => [
			'1 partition' => sub { process_manager_seconds(1, $target) },
			'4 partitions' => sub { process_manager_seconds(4, $target) },
		],
		targets => [ { of => '4 partitions', to => '1 partition', at_most => $limit } ]);
}

# This takes minutes, so it runs only when asked for.
if (($ENV{ONLY} // '') =~ /million/i)
{
	my ($database, $session) = new_session();
	my $observer = $database->session;
	my $count = int(1_000_000 * $SCALE);
	my $workers = sub {
		split /\n/, $observer->query(q{SELECT pid FROM pg_stat_activity WHERE backend_type LIKE 'event_store%'});
	};
	my %work = (
		'parking' => [ reducer(), $count ],
		'skipping' => [ $SKIP_ALL, 0 ],
		'parking again' => [ (events($KEYS, $BAD) =~ s/:n/$count/r), $count ],
		'retrying' => [ q{CALL mend(); SELECT retry('p');}, 0 ]);
	my @names = ('parking', 'skipping', 'parking again', 'retrying');
	my %megabytes;
	my $measure = sub {
		my ($name) = @_;
		my $seconds = seconds_taken(
			sub {
				$session->query($work{$name}[0]);
				(undef, $megabytes{$name}) = peak_megabytes($session, $WAIT, $workers);
			});

		expect('parked keys', $session->query($PARKED), $work{$name}[1]);
		return $seconds;
	};

	$session->query(events($KEYS, $BAD) =~ s/:n/$count/r);
	compare('A million keys that all fail',
		unit => 's',
		rounds => 1,
		contenders => each_of(\@names, $measure),
		targets => [ map { { of => $_, at_most => 60 } } qw(parking skipping retrying) ]);
	compare('A million keys that all fail: the largest worker',
		unit => 'MB',
		rounds => 1,
		contenders => each_of(\@names, sub { $megabytes{ $_[0] } }));
}
