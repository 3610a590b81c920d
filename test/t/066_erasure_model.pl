# Whatever is appended, forgotten, redacted, protected late, deleted, archived and rebuilt, projections
# end up equal to new ones.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(seed start_node);

my $ROUNDS = 4;
my $STEPS = 60;

seed();
my $node = start_node('main', settings => <<~'CONF');
	search_path = 'public, event_store'
	event_store.batch_size = 200
	CONF
my $session = $node->session;

# The state is a hash of all that was applied, in order. What is followed depends on erasable data.
$session->query(<<~'SQL');
	SET client_min_messages = error;
	SELECT protect('Told', '{city, friend}', 'person');
	CREATE FUNCTION chain(s jsonb, e event) RETURNS jsonb
		RETURN jsonb_build_object('hash', md5(concat(s, e.position, e.data)));
	CREATE FUNCTION befriend(s jsonb, e event) RETURNS jsonb LANGUAGE plpgsql AS $$
	BEGIN
		IF category(e.stream) = 'a' AND e.version % 7 = 0 THEN RETURN deleted(s); END IF;
		IF e.version % 3 = 1 THEN PERFORM follow(coalesce(e.data->>'friend', 'b-' || e.version % 10)); END IF;
		IF category(e.stream) = 'a' AND e.version % 3 = 2 THEN
			PERFORM unfollow(coalesce(e.data->>'friend', 'b-0'));
		END IF;
		RETURN chain(s, e);
	END $$;
	CREATE FUNCTION places(e event) RETURNS SETOF text
	BEGIN ATOMIC VALUES (coalesce(e.data->>'city', 'nowhere')), ('group ' || e.version % 4); END;
	SQL

my %definitions = (
	by_stream => q{'chain', categories => '{a, b}', snapshot_every => 3},
	inline => q{'chain', categories => '{a}', mode => 'inline'},
	by_key => q{'chain', categories => '{a, b}', key => 'places', partitions => 2},
	following => q{'befriend', categories => '{a}', follows => '{b}'},
	both => q{'befriend', categories => '{a}', key => 'places', follows => '{b}', partitions => 3},
);
my @names = sort keys %definitions;
my @async = grep { $_ ne 'inline' } @names;
my %deleted;

sub pick { my @choices = @_; return $choices[ rand @choices ] }

sub open_stream
{
	return pick(grep { !$deleted{$_} } map { ("a-$_", "b-$_") } 0 .. 14);
}

sub append
{
	my $data = sprintf '{"person": "p%d", "city": "c%d", "friend": "b-%d"}', rand 25, rand 12, rand 15;
	return sprintf q{SELECT append('%s', 'Told', '%s');}, open_stream(), $data;
}

sub delete_stream
{
	my $stream = open_stream();
	my $sql = "SELECT append('$stream', 'Last'); SELECT delete_stream('$stream')";

	$deleted{$stream} = 1 if keys %deleted < 12;
	return $deleted{$stream} ? $sql : 'SELECT';
}

# The filler makes the log long enough for replays to prefer the keys' own streams.
my @steps = (
	(sub { join '', map { append() } 1 .. 4 }) x 10,
	(sub { sprintf q{SELECT forget('p%d')}, rand 25 }) x 4,
	sub { q{SELECT count(append('filler-1', 'Filler')) FROM generate_series(1, 150)} },
	\&delete_stream,
	sub { sprintf q{SELECT redact(position, '{data.%s}') FROM read_stream('%s', types => '{Told}') ORDER BY md5(data::text) LIMIT 1},
		pick(qw(city friend)), open_stream() },
	sub { pick(q{SELECT unprotect('Told', '{city}')}, q{SELECT protect('Told', '{city}', 'person')}) },
	sub { sprintf q{SELECT archive(streams => '{%s}')}, open_stream() },
	sub { sprintf q{SELECT %s('%s')}, pick(qw(pause resume resume)), pick(@async) },
	sub { sprintf q{SELECT %s('%s')}, pick(qw(rebuild catch_up)), pick(@names) },
	sub { sprintf q{SELECT rebuild_key('both', 'group %d')}, rand 4 },
);

sub contents
{
	my ($name) = @_;

	return $session->query(<<~"SQL");
		SELECT wait_for('$name');
		SELECT * FROM "$name" ORDER BY key;
		SELECT key, stream FROM followed_streams WHERE projection = '$name' ORDER BY 1, 2;
		SELECT key, stream FROM key_sources JOIN consumers c ON c.id = consumer WHERE name = '$name' ORDER BY 1, 2;
		SQL
}

$session->query("SELECT create_projection('$_', $definitions{$_})") for @names;
for my $round (1 .. $ROUNDS)
{
	$session->query(pick(@steps)->()) for 1 .. $STEPS;
	$session->query('SELECT resume()');
	for my $name (@names)
	{
		$session->query("SELECT create_projection('fresh', $definitions{$name})");
		is(contents($name), contents('fresh'), "round $round: $name equals a new projection");
		$session->query(q{SELECT drop_projection('fresh'); DROP TABLE fresh});
	}
	is($session->query(q{SELECT count(*) FROM by_stream WHERE state IS DISTINCT FROM state('by_stream', key)}),
		0, 'so does state()');
	is($session->query('SELECT count(*) FROM pending_erasures'), 0, 'and no erasure is left');
}

done_testing();
