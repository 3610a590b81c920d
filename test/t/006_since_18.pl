# What is new in PostgreSQL 18.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node);
use EventStore::Test::Tables qw(project apply);

my $node = start_node('main');
my $session = $node->session;
plan skip_all => 'needs PostgreSQL 18' if $session->query('SHOW server_version_num') < 180_000;
$session->query('SET search_path = public, event_store');

subtest 'a temporal primary key' => sub {
	$session->query(<<~'SQL');
		CREATE TABLE periods (id int4range, during daterange, PRIMARY KEY (id, during WITHOUT OVERLAPS))
		SQL
	like(
		$session->run(<<~'SQL')->{messages}, qr/0A000: .* is WITHOUT OVERLAPS/, 'is refused');
		CREATE FUNCTION keep(s periods, e event) RETURNS periods RETURN s;
		SELECT create_projection('periods', reducer => 'keep');
		SQL
};

# A table with a trigger is written by statements, and any other directly.
for my $table (qw(direct triggered))
{
	subtest "virtual generated columns, $table" => sub {
		$session->query(<<~"SQL");
			CREATE TABLE $table (
				key text PRIMARY KEY, n int NOT NULL DEFAULT 0, seen int[],
				twice int NOT NULL GENERATED ALWAYS AS (2 * n) VIRTUAL CHECK (twice < 10))
			SQL
		$session->query(<<~'SQL') if $table eq 'triggered';
			CREATE TRIGGER quiet BEFORE UPDATE ON triggered
				FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()
			SQL
		project($session, $table, 's.seen := s.seen || s.twice; s.n := s.n + 1; s.twice := -1');
		apply($session, $table, 1, 1, 1, 2, 2, 2, 2, 2);
		apply($session, $table, 2, 1);

		my $rows = "SELECT n, seen, twice FROM $table ORDER BY key";
		my $expected = "4|{NULL,2,4,6}|8\n4|{NULL,2,4,6}|8";
		is($session->query($rows), $expected, 'the reducer sees them, within and between batches');
		is($session->query("SELECT key, sqlstate FROM dead_letters WHERE consumer = '$table'"),
			"$table-2|23514", 'their constraints hold');

		my $versions = $session->query("SELECT xmin FROM $table ORDER BY key");
		$session->query("SELECT rebuild('$table'); SELECT wait_for('$table', allow_parked => true)");
		is($session->query("SELECT xmin FROM $table ORDER BY key"),
			$versions, 'a rebuild finds no difference');
	};
}

subtest 'a virtual generated column in an inlined reducer' => sub {
	$session->query(<<~'SQL');
		CREATE TABLE inlined (key text PRIMARY KEY, n int NOT NULL DEFAULT 1, twice int GENERATED ALWAYS AS (2 * n) VIRTUAL);
		CREATE FUNCTION double(s inlined, e event) RETURNS inlined RETURN ROW(s.key, coalesce(s.twice, s.n), 0)::inlined;
		SELECT create_projection('inlined', 'double', categories => '{inlined}', mode => 'inline');
		SELECT append_batch('inlined-1', '[{"type": "T"}, {"type": "T"}, {"type": "T"}]')
		SQL
	is($session->query('SELECT n, twice FROM inlined'), '4|8', 'has its value');
};

done_testing();
