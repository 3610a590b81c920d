# Workers fire each timer once, whatever is busy, fails or crashes, and so do a restored copy and a standby.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils qw(run_log);
use Test::More;

use EventStore::Test qw(start_node);
use EventStore::Test::Health qw(cures);

my $node = start_node('main', allows_streaming => 1, settings => "search_path = 'public, event_store'");
my ($session, $rival) = ($node->session, $node->session);

sub types_of
{
	my ($stream, $on) = @_;
	return ($on // $session)->query("SELECT string_agg(type, ' ') FROM read_stream('$stream')");
}

sub wait_for_timers
{
	my ($count) = @_;
	return $node->wait_for_query('SELECT count(*) FROM timers', $count);
}

$session->query(<<~'SQL');
	SELECT set_timer('far-1', 'a', now() + interval '1 year', 'Far');
	SELECT set_timer('soon-' || n % 3, n::text, now() + (n * 37 % 100) * interval '3 ms', 'Soon') FROM generate_series(1, 99) n
	SQL
wait_for_timers(1);
is( $session->query(<<~'SQL'), '99|t|t', 'timers fire in order, and never early, beside one that is far off');
	SELECT count(*), every(recorded_at >= due_at), every(due_at >= before)
	FROM (SELECT *, lag(due_at) OVER (PARTITION BY stream ORDER BY version) AS before
		FROM events, CAST(metadata->>'due_at' AS timestamptz) due_at) e
	SQL
$session->query(q{SELECT cancel_timer('far-1', 'a')});

# The rival takes the stream between the commit that sets its timer and any worker's look.
$rival->query(<<~'SQL');
	BEGIN; SELECT settle();
	SELECT set_timer(s, 'a', now(), 'Expired', unless => '{Paid}') FROM unnest('{secret-1, free-1}'::text[]) s
	SQL
my $holder = $node->session;
$holder->start(q{BEGIN; SELECT settle('-infinity')});
$node->wait_until_blocked($holder);
$rival->query('COMMIT');
$holder->finish;
$rival->query(q{BEGIN; SELECT lock_stream('secret-1')});
$holder->query('COMMIT');
wait_for_timers(1);
is(types_of('free-1'), 'Expired', 'a busy stream holds up no other');
cures($node, 'timers_overdue', words => qr/timers of 1 streams/,
	then => sub { $rival->query(q{SELECT append('secret-1', 'Paid'); COMMIT}) });
is(types_of('secret-1'), 'Paid', 'and its timer then sees what the command appended');

my $pause = $node->pause_at('timer_streams_locked');
$session->query(q{SELECT set_timer('raced-1', 'a', now(), 'Fired')});
$pause->reached;
$rival->start(q{SELECT cancel_timer('raced-1', 'a')});
$node->wait_until_blocked($rival);
$pause->resume;
is($rival->finish->{output}, 'f', 'a cancellation that comes after the worker is told so');
is(types_of('raced-1'), 'Fired', 'and the event is there');

# Every third stream's second timer fails, in the reducer or at a constraint.
$session->query(<<~'SQL');
	CREATE TABLE allowed (name text PRIMARY KEY);
	CREATE TABLE names (stream text PRIMARY KEY, name text REFERENCES allowed);
	CREATE FUNCTION named(s names, e event) RETURNS names LANGUAGE plpgsql AS $$
	BEGIN
		IF e.data->>'name' = 'secret raised' AND NOT EXISTS (TABLE allowed) THEN RAISE 'no %', e.data; END IF;
		RETURN ROW(s.stream, e.data->>'name');
	END $$;
	SELECT create_projection('names', 'named', categories => '{many}', mode => 'inline'), protect('T2', '{name}');
	SELECT count(set_timer('many-' || n, k::text, now(), 'T' || k, CASE WHEN k = 2 AND n % 3 = 0
		THEN jsonb_build_object('name', CASE n % 2 WHEN 0 THEN 'secret raised' ELSE 'secret unknown' END) ELSE '{}' END))
	FROM generate_series(1, 300) n, generate_series(1, 3) k
	SQL
$node->wait_for_query('SELECT count(*), count(*) FILTER (WHERE attempts > 1) FROM timers', '200|100');
my $by_history = <<~'SQL';
	SELECT types, count(*) FROM (
		SELECT string_agg(type, ' ' ORDER BY version) FROM events WHERE category(stream) = 'many' GROUP BY stream) s (types)
	GROUP BY 1 ORDER BY 1
	SQL
is($session->query($by_history), "T1|100\nT1 T2 T3|200", 'a failing timer is tried again, and holds back only its own stream');
like($session->query(q{SELECT error FROM timers WHERE stream = 'many-6' AND name = '2'}), qr/^no .*secret/, 'it shows its error');
is( $session->query(<<~'SQL'), "0\n0", 'forget erases that too');
	BEGIN; SELECT forget('many-6'); SELECT count(*) FROM timers t WHERE stream = 'many-6' AND t::text ~ 'secret'; COMMIT
	SQL
$session->query(q{SELECT cancel_timer('many-3', '2')});
$node->wait_for_query(q{SELECT count(*) FROM timers WHERE stream = 'many-3'}, 0);
cures($node, 'timers_failing', words => qr/cannot be appended/,
	then => q{INSERT INTO allowed VALUES ('secret raised'), ('secret unknown'); SELECT settle()});
is($session->query($by_history), "T1 T2 T3|299\nT1 T3|1", 'the rest follow once it is cancelled or mended');

# Whichever timer fires first, its handler appends to the other streams that the worker has locked.
$session->query(<<~'SQL');
	CREATE FUNCTION tell_all(e event) RETURNS void LANGUAGE sql
		BEGIN ATOMIC SELECT append('peer-' || n, 'Told') FROM generate_series(1, 3) n; END;
	SELECT create_projection('tell_all', handler => 'tell_all', types => '{Rang}', mode => 'inline');
	SELECT append('peer-' || n, 'Met'), set_timer('peer-' || n, 'a', now(), 'Rang') FROM generate_series(1, 3) n
	SQL
wait_for_timers(0);
is($session->query(q{SELECT count(DISTINCT xmin::text), count(*) FROM stored_events WHERE stream ^@ 'peer' AND version > 1}),
	'1|12', "an inline handler's appends fail no timer of the same turn");

# A worker has appended and not committed, while a dump and a standby are made and the server crashes.
$pause = $node->pause_at('timers_fired');
$session->query(q{SELECT set_timer('once-1', 'a', now(), 'Once')});
$pause->reached;
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
run_log([ 'pg_dump', "--file=$dump", $node->connstr('postgres') ]) or die "pg_dump failed\n";
$node->backup('base');
my $standby = EventStore::Test::Node->new('standby');
$standby->init_from_backup($node, 'base');
$standby->set_standby_mode;
$node->stop('immediate');
$node->start;
wait_for_timers(0);
is(types_of('once-1', $node), 'Once', 'once after a crash');

$standby->start;
is($standby->query('SELECT count(*) FROM timers'), 1, 'a standby fires nothing');
$standby->promote;
$standby->wait_for_query('SELECT count(*) FROM timers', 0);
is(types_of('once-1', $standby), 'Once', 'once after a failover, unprompted');

$node->query('CREATE DATABASE restored');
$node->query("\\i $dump", dbname => 'restored');
my $restored = $node->session(dbname => 'restored');
is($restored->query('SELECT count(*) FROM timers'), 1, 'a restored store fires nothing until it is used');
$restored->query('SELECT resume()');
$node->wait_for_query('SELECT count(*) FROM timers', 0, dbname => 'restored');
is(types_of('once-1', $restored), 'Once', 'and then once');

done_testing();
