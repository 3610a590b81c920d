# Commands on tables and functions that overlap with changes to projections.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node);

my $node = start_node('main', settings => q{search_path = 'public, event_store'});
my ($main, $holder, $waiter) = ($node->session, $node->session, $node->session);
my $STATUS = 'SELECT status FROM projections';

sub reducer
{
	my ($name, $step) = @_;

	return <<~"SQL";
		CREATE OR REPLACE FUNCTION $name(s sums, e event) RETURNS sums LANGUAGE plpgsql AS \$\$
		BEGIN
			IF e.type = '$name' AND EXISTS (TABLE broken) THEN RAISE 'not yet'; END IF;
			s.n := s.n + $step;
			RETURN s;
		END \$\$;
		SQL
}

# Returns the SQLSTATE of a command on another table, which waits for its lock while the change is made.
sub overlap
{
	my ($command, $change) = @_;

	$holder->query('BEGIN; LOCK unrelated');
	$waiter->start($command);
	$node->wait_until_blocked($waiter);
	$main->query($change);
	$main->query(q{SELECT wait_for('sums')});
	$holder->query('COMMIT');
	return $waiter->finish->{sqlstate};
}

$main->query(<<~'SQL' . reducer('one', 1));
	CREATE ROLE lesser;
	GRANT CREATE ON SCHEMA public TO lesser;
	CREATE TABLE sums (id text PRIMARY KEY, n int NOT NULL DEFAULT 0);
	CREATE TABLE broken ();
	CREATE TABLE unrelated (a int);
	ALTER TABLE unrelated OWNER TO lesser;
	SELECT append('a-1', 'T'), append('a-2', 'T');
	SQL

$holder->query(q{BEGIN; INSERT INTO sums VALUES ('mine', 5)});
$main->start(q{SELECT create_projection('sums', 'one')});
$node->wait_until_blocked($main);
$holder->query('COMMIT');
is($main->finish->{sqlstate}, '55000', 'a new projection waits for those who are writing to its table');
$main->query(q{DELETE FROM sums; SELECT create_projection('sums', 'one')});

overlap('ALTER TABLE unrelated ADD b int',
	q{ALTER TABLE sums ALTER n SET DEFAULT 100; SELECT create_projection('sums', 'one', revision => 2)});
is($main->query($STATUS), 'running', "a command is not taken to have made another session's change to a table");

$holder->query(
	q{BEGIN; ALTER TABLE sums ALTER n SET DEFAULT 0;
	SELECT create_projection('sums', 'one', revision => 3), catch_up('sums')});
$waiter->start('ALTER TABLE sums ADD note text');
$node->wait_until_blocked($waiter);
$holder->query('COMMIT');
$waiter->finish;
is($main->query($STATUS), 'running', 'even if it is on the same table');

$waiter->query('SET ROLE lesser');
is(overlap('ALTER TABLE unrelated RENAME a TO c', reducer('one', 2)), '00000', 'nor its change to a function');
$waiter->query('RESET ROLE');
$main->query(q{SELECT rebuild('sums')});
overlap('ALTER TABLE unrelated RENAME b TO d', reducer('one', 3));
is($main->query($STATUS), 'stale', 'which a renaming does not hide');

for my $first ('', 'DROP FUNCTION one;')
{
	$main->query(q{SELECT rebuild('sums')});
	$main->query(q{SELECT wait_for('sums')});
	$main->query(reducer('one', 1000));
	$main->query($first . reducer('one', 3));
	is($main->query($STATUS), 'stale', "nor does putting the old code back: $first CREATE");
}

overlap('ALTER TABLE unrelated RENAME d TO e', <<~'SQL' . reducer('one', 1) . <<~'SQL');
	ALTER TABLE sums RENAME TO old_sums;
	ALTER FUNCTION one RENAME TO old_one;
	CREATE TABLE sums (id text PRIMARY KEY, n int NOT NULL DEFAULT 0);
	SQL
	SELECT create_projection('sums', 'one', revision => 4);
	SQL
is($main->query('SELECT read_model FROM projections'), 'public.sums', 'a name that is in use again is not followed');

# Staged rows have the columns that the table had then: those of a rebuild, and those of a parked key.
for my $case ([ 5, 'stop', 'failed|0' ], [ 6, 'park', 'running|1' ])
{
	my ($revision, $on_error, $stuck) = @{$case};

	$main->query(reducer($on_error, $revision) . <<~"SQL");
		INSERT INTO broken DEFAULT VALUES;
		SELECT append('a-1', '$on_error');
		SELECT create_projection('sums', '$on_error', revision => $revision, on_error => '$on_error');
		SQL
	$node->wait_for_query('SELECT status, parked_keys FROM projections', $stuck);
	$main->query("ALTER TABLE sums ADD added_$revision int DEFAULT 7; DELETE FROM broken");
	$main->query(q{SELECT retry('sums')});
	$main->query(q{SELECT wait_for('sums')});
	is(
		$main->query("SELECT n, added_$revision FROM sums WHERE id = 'a-1'"),
		($revision * ($revision - 3)) . '|7',
		"a column is added to a table with staged rows: $on_error");
}

# An error at its end would leave an index that every write still keeps.
$waiter->query('ALTER TABLE sums OWNER TO lesser; SET ROLE lesser');
is($waiter->sqlstate('CREATE INDEX CONCURRENTLY planted ON sums (lower(id))'), '42501', 'an expression is refused');
is($main->query(q{SELECT to_regclass('planted') IS NULL}), 't', 'before a concurrent build begins');

done_testing();
