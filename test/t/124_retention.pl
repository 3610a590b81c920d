# Retention policies, as workers carry them out, and what is left of a value once it has been erased.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(seed start_node);
use EventStore::Test::Health qw(cures);

seed();
my $node = start_node('main', allows_streaming => 1, settings => "search_path = 'public, event_store'");
my ($session, $other) = ($node->session, $node->session);

$session->query(<<~'SQL');
	SET client_min_messages = error;
	CREATE TABLE written (stream text, version bigint, n int);
	CREATE FUNCTION chain(s jsonb, e event) RETURNS jsonb
		RETURN jsonb_build_object('chain', concat(s->>'chain', (e.data->>'n')::int, ' '));
	CREATE FUNCTION total(s jsonb, e event) RETURNS jsonb
		RETURN jsonb_build_object('n', coalesce((s->>'n')::int, 0) + (e.data->>'n')::int);
	CREATE FUNCTION digit(e event) RETURNS text RETURN right(e.data->>'n', 1);
	SELECT create_projection('chains', 'chain', categories => '{a}', snapshot_every => 3, partitions => 2),
		create_projection('at_once', 'chain', categories => '{a}', mode => 'inline'),
		create_projection('totals', 'total', categories => '{a}', key => 'digit');
	CREATE TABLE seals AS SELECT * FROM seal() LIMIT 0;
	SQL

sub pick { my @choices = @_; return $choices[ rand @choices ] }
sub stream { return 'a-' . int rand 6 }

sub append
{
	my $n = int rand 1000;
	return sprintf q{INSERT INTO written SELECT s, append(s, 'T', '{"n": %d}'), %d FROM (VALUES ('%s')) v (s);}, $n, $n, stream();
}

my @steps = (
	(sub { join '', map { append() } 1 .. 8 }) x 6,
	(sub { sprintf q{SELECT truncate_stream(stream, version + 1 - %d) FROM streams WHERE stream = '%s' AND version > 5}, rand 5, stream() }) x 3,
	sub { sprintf q{SELECT set_retention('a', %s, sealed => %s)}, pick(q{'1 ms'}, 'max_count => 4'), pick(qw(true false)) },
	sub { sprintf q{SELECT archive(streams => '{%s}')}, stream() },
	sub { sprintf q{SELECT %s('%s')}, pick(qw(rebuild catch_up catch_up)), pick(qw(chains at_once totals)) },
	sub { sprintf q{SELECT rebuild_key('chains', '%s'), rebuild_key('totals', '%d')}, stream(), rand 10 },
	sub { sprintf q{SELECT %s('chains')}, pick(qw(pause resume resume)) },
	sub { 'INSERT INTO seals SELECT * FROM seal()' },
);
my $differences = <<~'SQL';
	WITH model AS (SELECT stream AS key, string_agg(n || ' ', '' ORDER BY version) chain, count(*) FROM written GROUP BY 1)
	SELECT key FROM model FULL JOIN chains c USING (key) FULL JOIN at_once i USING (key) FULL JOIN streams s ON stream = key
	WHERE (c.state->>'chain', i.state->>'chain', state('chains', key)->>'chain', s.version)
		IS DISTINCT FROM (chain, chain, chain, count)
	UNION ALL SELECT key FROM (SELECT (n % 10)::text AS key, sum(n) FROM written GROUP BY 1) m FULL JOIN totals USING (key)
	WHERE (state->>'n')::int IS DISTINCT FROM sum
	UNION ALL SELECT stream FROM events FULL JOIN (
		SELECT w.* FROM written w JOIN streams USING (stream) WHERE w.version >= first_version) w USING (stream, version)
	WHERE (data->>'n')::int IS DISTINCT FROM n
	SQL

for my $round (1 .. 3)
{
	my @errors = grep { $_->{sqlstate} !~ /^(?:00000|55000|VE009)$/ }
	  map { $session->run(pick(@steps)->()) } 1 .. 80;

	is_deeply(\@errors, [], "round $round: every call worked, or was refused for a hold or for lost events");
	$session->query(q{SELECT resume(), set_retention('a', max_count => 3); SELECT wait_for(name) FROM projections});
	$node->wait_for_query('SELECT count(*) FROM streams WHERE version - first_version >= 3', 0);
	is($session->query($differences), '', 'every row is the fold of all events ever appended');
	is($session->query(q{SELECT problem FROM seals s, verify(s.position, digest) WHERE problem !~ 'was truncated|not sealed'}),
		'', 'every kept digest verifies');
}

$node->backup('backup');
my $standby = EventStore::Test::Node->new('standby');
$standby->init_from_backup($node, 'backup', has_streaming => 1);
$standby->start;
is($standby->query($differences), '', 'a standby folds from the kept states too');
$standby->stop;

# An append neither waits for a cut that takes its stream's last event, nor loses count.
for my $end (qw(ROLLBACK COMMIT))
{
	my $version = $session->query(q{SELECT append('b-1', 'T')});

	$other->query(q{BEGIN; SELECT truncate_stream('b-1', 99)});
	is($session->query("SELECT append('b-1', 'T', expected_version => $version)"), $version + 1, "an append passes a cut before its $end");
	$other->query($end);
}
is($session->query(q{SELECT version FROM read_stream('b-1')}), 4, 'which removes only what it has seen');

$session->query(<<~'SQL');
	INSERT INTO events (stream, type, recorded_at) SELECT 'c-' || i % 3000, 'T', '2020-01-01Z' FROM generate_series(1, 9000) i;
	SELECT append('c-1', 'T'), append('c', 'T'), append('c!-1', 'T');
	INSERT INTO events (stream, type, recorded_at) VALUES ('c!-2', 'T', '2020-01-01Z'), ('cc-1', 'T', '2020-01-01Z');
	SELECT set_retention('c', '30 days')
	SQL
$node->wait_for_query(q{SELECT removed_events, lag_time = '0' FROM retention_policies WHERE category = 'c'}, '9000|t');
is($session->query(q{SELECT string_agg(stream, ' ') FROM events WHERE stream ^@ 'c'}),
	'c-1 c c!-1 c!-2 cc-1', 'a pass of several steps leaves young events and other categories');

$session->query(q{INSERT INTO events (stream, type) SELECT 'h-' || least(i, 3), 'T' FROM generate_series(1, 110000) i});
$session->query(q{SELECT set_retention('h', max_count => 1)});
$node->wait_for_query(q{SELECT removed_events FROM retention_policies WHERE category = 'h'}, 109997);
pass('one stream can take several steps');

$session->query(<<~'SQL');
	SELECT create_projection('paused', 'total', categories => '{d}'), pause('paused'), set_retention('d', max_count => 1);
	SELECT append('d-secret', 'T', '{"n": 1}') FROM generate_series(1, 3)
	SQL
cures($node, 'retention_held', words => qr/"d".*"paused" has yet to deal with an event/);
is($session->query(q{SELECT first_version, state('paused', stream) FROM streams WHERE category = 'd'}), '3|{"n": 3}', 'then the events go');

$session->query(<<~'SQL');
	SELECT append('e-1', 'T', id => gen_random_uuid()), set_retention('e', '1 ms');
	SELECT create_projection('live', 'total', categories => '{f}', mode => 'live'), set_retention('f', '1 ms');
	SELECT append('f-1', 'T', '{"n": "secret"}'), append('f-2', 'T', '{"n": 2}')
	SQL
$node->wait_for_query(q{SELECT removed_events, held_by FROM retention_policies WHERE category IN ('e', 'f') ORDER BY category},
	qq{0|an event is under a day old, and a retry must find the id that it was given\n1|projection "live" has failed with SQLSTATE 22P02});
pass('a young id holds its stream, and so does a failing reducer, but no other');

$session->query(q{SELECT protect('Typo', '{nmae}'), append('g-1', 'Typo', '{"name": "secret"}')});
cures($node, 'protection_unmatched', words => qr/"nmae"/);

# Every kind of copy gets both names, and one reducer fails with them in its message.
$session->query(<<~'SQL');
	SELECT create_projection('sums', 'total', categories => '{s}', snapshot_every => 1);
	SELECT append('s-1', 'T', '{"n": 100}');
	SELECT wait_for('sums');
	SELECT truncate_stream('s-1', 2)
	SQL
my $compared = $node->pause_at('rebuild_compared');
$session->query(q{SELECT rebuild('sums', partial => true)});
$compared->reached;
$session->query(q{SELECT append('s-1', 'T', '{"n": 1}')});
$node->wait_for_query(q{SELECT count(*) FROM projection_snapshots WHERE stream = 's-1' AND state LIKE '%101%'}, 1);
$compared->resume;
$session->query(q{SELECT wait_for('sums')});
is($session->query(q{SELECT state->'n', state('sums', key)->'n' FROM sums}), '1|1',
	'a partial rebuild leaves no snapshot that was made of a kept state');

$session->query(<<~'SQL');
	CREATE TABLE people (id text PRIMARY KEY, name text);
	CREATE INDEX ON people (lower(name));
	CREATE STATISTICS people_names (mcv) ON id, name FROM people;
	CREATE TABLE names (id text REFERENCES people, name text, PRIMARY KEY (id, name));
	CREATE FUNCTION remember(s people, e event) RETURNS people RETURN ROW(s.id, coalesce(e.data->>'name', s.name))::people;
	CREATE FUNCTION names_of(p people) RETURNS SETOF names BEGIN ATOMIC SELECT p.id, p.name WHERE p.name IS NOT NULL; END;
	CREATE FUNCTION choke(s jsonb, e event) RETURNS jsonb RETURN jsonb_build_object('n', (e.data->>'name')::int);
	SELECT create_projection('people', 'remember', children => '{names_of}', categories => '{p}', snapshot_every => 1),
		create_projection('choking', 'choke', categories => '{p}'), create_index('by_alias', 'data.alias');
	SELECT append('p-' || i, 'Opened') FROM generate_series(1, 2) i;
	SELECT append('p-1', 'Named', '{"name": "zebedee"}'), append('p-2', 'Called', '{"name": "zachary", "alias": "zachary"}');
	SELECT archive(streams => '{p-1}'), protect('Named', '{name}');
	SELECT append('p-1', 'Named', '{"name": "zebedee"}'), set_timer('p-1', 'later', '2200-01-01Z', 'Named', '{"name": "zebedee"}');
	SELECT wait_for('people'), catch_up('choking');
	SELECT truncate_stream('p-' || i, 2) FROM generate_series(1, 2) i;
	ANALYZE
	SQL

sub traces
{
	my ($dump) = PostgreSQL::Test::Utils::run_command([ 'pg_dump', $node->connstr('postgres') ]);

	return scalar(() = $dump =~ /zebedee|zachary|7a656265646565|7a616368617279/g);
}

my $in_statistics = <<~'SQL';
	SELECT (SELECT count(*) FROM pg_stats s WHERE s::text ~ 'zebedee|zachary')
		+ (SELECT count(*) FROM pg_stats_ext s WHERE s::text ~ 'zebedee|zachary')
	SQL
cmp_ok(traces(), '>', 8, 'the names are all over a dump');
cmp_ok($session->query($in_statistics), '>=', 4, 'and in the statistics');
$session->query(<<~'SQL');
	SELECT forget('p-1'), redact(position, '{data.name, data.alias}') FROM events WHERE type = 'Called';
	SELECT wait_for('people'), wait_for('choking')
	SQL
is(traces(), 0, 'after forget and redact they are nowhere in it');
$node->wait_for_query($in_statistics, 0);
pass('and workers clear the statistics');

done_testing();
