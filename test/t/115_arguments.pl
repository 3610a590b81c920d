# Every function gets NULL, empty, extreme and huge values for each of its parameters, under a cap on
# memory and time. It may refuse them, but not with a crash, an internal error or a lack of memory.
# The same holds when it is called from user code that the store is running.
use strict;
use warnings FATAL => 'all';

use POSIX qw(sysconf _SC_CLK_TCK);
use PostgreSQL::Test::Utils qw(slurp_file system_or_bail);
use Test::More;

use EventStore::Test::Sample qw(start_sample sample_calls attempt);

my $MEMORY_BYTES = 1024**3;
my $TIMEOUT = '150ms';
my $SECONDS_TO_CANCEL = 5;

my $node = start_sample('main');
my %calls = sample_calls($node);
my $session = $node->session;

# Values come from tables, so the long ones arrive compressed or out of line.
$session->query(<<~'SQL');
	CREATE TABLE odd_values (n serial, type regtype, source text);
	INSERT INTO odd_values (type, source)
	SELECT type::regtype, unnest(sources) FROM (VALUES
		('text', ARRAY[$$''$$, $$'-'$$, $$'$'$$, $$'a.b.c.d'$$, $$E'"\'%s%n\\(;'$$, $$repeat('é', 500)$$,
			$$repeat('x', 1001)$$, $$repeat('a.', 50000) || 'a'$$, $$repeat('x', 17000000)$$,
			$$(SELECT left(string_agg(md5(n::text), ''), 1000) FROM generate_series(1, 40) n)$$,
			$$(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 300) n)$$]),
		('text[]', ARRAY[$$'{}'$$, $$'{NULL}'$$, $$'{""}'$$, $$'{a, a}'$$, $$'{{a, b}, {c, d}}'$$, $$'[-5:-4]={a, b}'$$,
			$$ARRAY[repeat('x', 2000000)]$$, $$ARRAY(SELECT 'n' || generate_series(1, 100000))$$]),
		('jsonb', ARRAY[$$'null'$$, $$'1'$$, $$'""'$$, $$'{}'$$, $$'[]'$$, $$'[null]'$$, $$'[{}]'$$, $$'[[]]'$$,
			$$'[{"stream": null, "type": null, "events": null, "tags": null, "types": null}]'$$,
			$$'[{"type": "Met", "schema_version": 1e1000}]'$$, $$'[{"tags": [], "types": []}]'$$,
			$$repeat('{"a": ', 5000) || 1 || repeat('}', 5000)$$, $$jsonb_build_object('a', repeat('x', 17000000))$$,
			$$(SELECT jsonb_agg('{"type": "Met"}'::jsonb) FROM generate_series(1, 100000))$$,
			$$(SELECT jsonb_agg(jsonb_build_object('tags', ARRAY['n' || n])) FROM generate_series(1, 50000) n)$$]),
		('jsonpath', ARRAY[$$'$'$$, $$'$missing'$$, $$'strict $.a.b > 1 / 0'$$, $$'$' || repeat('.a', 5000)$$]),
		('bytea', ARRAY[$$''$$, $$sha256('')$$, $$repeat('x', 17000000)$$]),
		('bigint', ARRAY['0', '-1', '1', '-9223372036854775808', '9223372036854775807', '281474976710656']),
		('int', ARRAY['0', '-1', '-2147483648', '2147483647']),
		('bool', ARRAY['true', 'false']),
		('interval', ARRAY[$$'0'$$, $$'-1 us'$$, $$'178000000 years'$$, $$'-178000000 years'$$,
			$$'9223372036854775807 us'$$, $$'1 month -30 days'$$]),
		('timestamptz', ARRAY[$$'infinity'$$, $$'-infinity'$$, $$'4713-01-01 BC'$$, $$'294276-12-31'$$]),
		('uuid', ARRAY[$$repeat('0', 32)$$, $$repeat('f', 32)$$, $$'ffffffff-ffff-7fff-bfff-ffffffffffff'$$]),
		('regclass', ARRAY['0', '4000000000']),
		('regrole', ARRAY['0', '4000000000'])) v (type, sources);
	SELECT format('CREATE TABLE odd_%s AS SELECT (%s)::%s AS value', n, source, type),
		format('CREATE FUNCTION odd_%s() RETURNS %s LANGUAGE sql RETURN (TABLE odd_%1$s)', n, type)
	FROM odd_values
	\gexec
	SQL

my %odd_calls;
for (split /\n/, $session->query(<<~'SQL'))
	SELECT function_name, sample_call(function, jsonb_build_object(name, format('odd_%s()', v.n)))
	FROM store_parameters p JOIN odd_values v ON v.type = p.type OR (v.type, p.type) = ('text'::regtype, 'varchar'::regtype)
	UNION ALL
	SELECT function_name, sample_call(function, jsonb_build_object(name, 'NULL')) FROM store_parameters
	UNION ALL
	SELECT function_name, sample_call(function, jsonb_object_agg(name, 'NULL')) FROM store_parameters
	GROUP BY function_name, function
	SQL
{
	my ($name, $call) = split /[|]/, $_, 2;
	push @{ $odd_calls{$name} }, $call;
}

# A call that failed for another reason would never look at the odd value.
is( join(' ', grep { attempt($session, $calls{$_})->{state} ne '00000' } sort keys %odd_calls),
	'follow import_batch repair_segment settle unfollow',
	'the calls in test/sample/calls.sql succeed, but for those that need a reducer, an import, damage or no failure');

# AddressSanitizer reserves terabytes.
system_or_bail('prlimit', '--pid=' . $session->pid, "--as=$MEMORY_BYTES") if !$ENV{SANITIZERS};
$session->query("SET statement_timeout = '$TIMEOUT'");

# Unlike the time on the clock, this does not depend on what else the machine is doing.
sub processor_seconds
{
	my ($user, $system) = (split ' ', slurp_file('/proc/' . $session->pid . '/stat'))[ 13, 14 ];
	return ($user + $system) / sysconf(_SC_CLK_TCK);
}

sub fault_of
{
	my ($call) = @_;
	my $before = processor_seconds();

	# The timeout can also strike outside the attempt's exception block.
	my $result = eval { attempt($session, $call) };
	die $@ if !$result && $@ !~ /ERROR:  57014/;

	my $seconds = processor_seconds() - $before;
	return if !$result || ($result->{state} !~ /\A(?:XX|53)/ && $seconds < $SECONDS_TO_CANCEL);
	return "$call: $result->{state} after $seconds s: $result->{output}\n";
}

for my $name (split /\n/, $node->query('SELECT name FROM store_functions ORDER BY 1'))
{
	is(join('', map { fault_of($_) } $calls{$name}, @{ $odd_calls{$name} // [] }), '', $name);
}

# Each piece of user code has the name of its consumer, category and type, and calls aim at that too.
$node->query(<<~'SQL');
	CREATE SEQUENCE runs;
	CREATE FUNCTION run_query() RETURNS void LANGUAGE plpgsql AS $$
	DECLARE
		query constant text := coalesce(nullif(current_setting('test.query', true), ''), 'SELECT');
	BEGIN
		PERFORM set_config('test.query', '', true), nextval('runs');
		EXECUTE query;
	END $$;
	CREATE FUNCTION reduce(s jsonb, e event) RETURNS jsonb LANGUAGE sql BEGIN ATOMIC SELECT run_query(); SELECT s; END;
	CREATE FUNCTION handle(e event) RETURNS void LANGUAGE sql RETURN run_query();
	CREATE FUNCTION upcast(data jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE
		BEGIN ATOMIC SELECT run_query(); SELECT data; END;
	SELECT create_projection('async', 'reduce', categories => '{async}', follows => '{user}'),
		create_projection('inline', 'reduce', categories => '{inline}', mode => 'inline'),
		create_projection('live', 'reduce', categories => '{live}', mode => 'live'),
		create_projection('handler', handler => 'handle', reset => 'run_query', categories => '{handler}'),
		register_event_type('upcaster', 2, upcast => 'upcast');

	CREATE FUNCTION from_inside(place text, query text) RETURNS void LANGUAGE plpgsql AS $$
	DECLARE
		before constant bigint := nextval('runs');
		failure record;
	BEGIN
		PERFORM set_config('test.query', query, true);
		PERFORM append_batch(place || '-1', jsonb_agg(jsonb_build_object('type', place))) FROM generate_series(1, 3);
		CASE place
			WHEN 'inline' THEN NULL;
			WHEN 'live' THEN PERFORM state(place, 'live-1');
			WHEN 'upcaster' THEN PERFORM read_stream('upcaster-1');
			ELSE PERFORM catch_up(place);
		END CASE;
		FOR failure IN SELECT * FROM dead_letters WHERE consumer = place LOOP
			RAISE '%', failure.error USING ERRCODE = failure.sqlstate;
		END LOOP;
		IF currval('runs') = before THEN
			RAISE internal_error USING MESSAGE = 'the query did not run';
		END IF;
	END $$
	SQL
for my $place (qw(async inline live handler upcaster))
{
	my @queries = split /\n/, $node->query(<<~"SQL");
		SELECT sample_call(oid, (
			SELECT jsonb_object_agg(name, quote_literal(value)) FROM (VALUES
				('name', '$place'), ('projection', '$place'), ('type', '$place'), ('stream', '$place-1'),
				('categories', '{$place}')) own (name, value)))
		FROM store_functions WHERE prokind = 'f'
		SQL
	push @queries, map { @{ $odd_calls{$_} } } qw(follow unfollow) if $place eq 'async';
	is(join('', map { fault_of("SELECT from_inside('$place', \$\$$_\$\$)") } @queries), '', "from inside: $place");
}

done_testing();
