# A rebuild beside the generation that serves: under appends, erasures, migrations, restarts and copies.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node);
use EventStore::Test::Pause qw($CREATE_PAUSE_POINT);

my $node = start_node('main', allows_streaming => 1, settings => <<~'CONF');
	search_path = 'public, event_store'
	event_store.max_workers = 4
	event_store.reducer_timeout = 1h
	CONF
my ($first, $other) = ($node->session, $node->session);
my $ROWS = q{SELECT string_agg(id || '=' || n, ' ' ORDER BY id) FROM sums};

# The rebuild of "tenfold" stops at any event while table broken has a row.
$first->query($CREATE_PAUSE_POINT . <<~'SQL');
	CREATE TABLE sums (id text PRIMARY KEY, n int NOT NULL DEFAULT 0);
	CREATE TABLE broken AS SELECT;
	CREATE FUNCTION plain(s sums, e event) RETURNS sums LANGUAGE plpgsql
		AS $$ BEGIN s.n := s.n + coalesce((e.data->>'n')::int, 0); RETURN s; END $$;
	CREATE FUNCTION tenfold(s sums, e event) RETURNS sums LANGUAGE plpgsql AS $$
	BEGIN
		IF e.stream = 'a-2' AND EXISTS (TABLE broken) THEN RAISE 'not yet'; END IF;
		s.n := s.n + 10 * coalesce((e.data->>'n')::int, 0);
		RETURN s;
	END $$;
	SELECT protect('Secret', '{n}');
	SELECT create_projection('sums', 'plain', categories => '{a}');
	SELECT append('a-1', 'Secret', '{"n": 7}'), append('a-1', 'T', '{"n": 1}'), append('a-2', 'T', '{"n": 2}');
	SELECT wait_for('sums');
	SELECT create_projection('sums', 'tenfold', categories => '{a}', revision => 2, on_error => 'stop');
	SQL
$node->wait_for_query('SELECT status, serving_revision FROM projections', 'failed|1');

sub add_and_wait
{
	my ($where, $stream, $n) = @_;

	$where->query(qq{SELECT append('$stream', 'T', '{"n": $n}'); SELECT wait_for('sums', key => '$stream')});
	return $where->query($ROWS);
}

is(add_and_wait($first, 'a-3', 3), 'a-1=8 a-2=2 a-3=3', 'the old revision serves while the new one is stuck');
is($first->sqlstate(q{SELECT wait_for('sums')}), 'VE007', 'which a wait for the whole projection reports');
$first->query(q{SELECT forget('a-1'); SELECT wait_for('sums', key => 'a-1')});
is($first->query(q{SELECT count(*) FROM staged_rows WHERE state LIKE '%80%'}), 0, 'an erasure reaches both generations');

sub goes_on_and_ends
{
	my ($where, $what) = @_;

	is(add_and_wait($where, 'a-3', 1), 'a-1=1 a-2=2 a-3=4', "$what: the old revision serves");
	is($where->query('SELECT count(*) > 0 FROM staged_rows'), 't', 'the rebuild has kept its rows');
	$where->query(q{DELETE FROM broken; SELECT resume('sums'); SELECT wait_for('sums')});
	is($where->query($ROWS), 'a-1=10 a-2=20 a-3=40', 'and it ends');
	return;
}

my $dump = $node->basedir . '/dump';
$node->command_ok([ qw(pg_dump --format=custom), "--file=$dump", 'postgres' ], 'dump');
$first->query('CREATE DATABASE restored');
$node->command_ok([ qw(pg_restore --exit-on-error --dbname=restored), $dump ], 'restore');
goes_on_and_ends($node->session(dbname => 'restored'), 'restored');

$node->backup('base');
my $standby = EventStore::Test::Node->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
$node->wait_for_catchup($standby);
is($standby->query(q{SELECT state('sums', 'a-2')->'n'}), 2, 'a standby answers with the old revision');
$standby->promote;
goes_on_and_ends($standby->session, 'promoted');
$standby->stop;

$_->quit for $first, $other;
$node->restart;
($first, $other) = map { $node->session } 1 .. 2;
goes_on_and_ends($first, 'restarted');
$node->wait_for_query('SELECT count(*) FROM (TABLE staged_rows) s FULL JOIN retired_generations ON true', 0);
pass('workers delete what the rebuild has left');

# Rows that were equal at the comparison, and that only one of the generations writes afterwards.
{
	my $pause = $node->pause_at('rebuild_compared');

	$first->query(q{SELECT create_projection('sums', 'tenfold', categories => '{a, b}', types => '{T, U}', revision => 3)});
	$pause->reached;
	$first->query(q{SELECT append('a-1', 'V', '{"n": 5}'), append('b-1', 'T', '{"n": 6}'), delete_stream('a-3')});
	is(add_and_wait($first, 'a-4', 4), 'a-1=60 a-2=20 a-4=40', 'the table is kept while it is compared');
	$pause->resume;
	$first->query(q{SELECT wait_for('sums')});
	is($first->query($ROWS), 'a-1=10 a-2=20 a-4=40 b-1=60', 'and the merge sees to what has changed since');
}

# The worker's wait for a lock would time out after a second, and be logged.
{
	my $offset = -s $node->logfile;

	$first->query('BEGIN; ALTER TABLE sums ADD note text');
	$other->query(q{SELECT append('a-1', 'T', '{"n": 1}')});
	$node->wait_for_query(q{SELECT count(*) FROM pg_locks WHERE relation = 'sums'::regclass AND NOT granted}, 1);
	$first->query(q{SET LOCAL deadlock_timeout = '1h'; SELECT create_projection('sums', 'plain', revision => 4); COMMIT});
	$first->query(q{SELECT wait_for('sums')});
	unlike(PostgreSQL::Test::Utils::slurp_file($node->logfile, $offset), qr/will be retried/,
		'a worker gives way to a migration that has altered its table');
}

# An inline projection is built, and revised, while appends go on.
$first->query(q{CREATE FUNCTION counted(s jsonb, e event) RETURNS jsonb RETURN to_jsonb(coalesce(nullif(s, '{}')::int, 0) + 1)});
for my $case ([ 1, 'counted', 3 ], [ 2, 'counted', 4 ])
{
	my ($revision, $reducer, $count) = @{$case};
	my $pause = $node->pause_at('inline_built_ahead');

	$first->query(q{SELECT append('c-1', 'T'), append('c-1', 'T')}) if $revision == 1;
	$first->start("SELECT create_projection('at_once', '$reducer', mode => 'inline', revision => $revision)");
	$pause->reached;
	$other->query(q{BEGIN; SELECT append('c-1', 'T')});
	$pause->resume;
	$node->wait_until_blocked($first);
	$node->query(q{SELECT append('c-2', 'T')});
	$other->query('COMMIT');
	is($first->finish->{sqlstate}, '00000', "revision $revision is built without blocking appends");
	is($first->query(q{SELECT string_agg(state::text, ' ' ORDER BY key) FROM at_once WHERE key ^@ 'c-'}),
		"$count $revision", 'and has each of them once');
}

done_testing();
