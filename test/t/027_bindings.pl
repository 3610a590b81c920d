# What sql/bindings.sql cannot try in one transaction: other databases, other sessions and restores.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils qw(run_log);
use Test::More;

use EventStore::Test qw(start_node);
use EventStore::Test::Health qw(cures);

my $node = start_node('main', settings => q{search_path = 'public, event_store'});
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
my $stale = q{SELECT string_agg(name, ' ' ORDER BY name) FROM projections WHERE stale};

local @ENV{qw(PGHOST PGPORT)} = ($node->host, $node->port);

sub dump_store
{
	my (@options) = @_;
	return run_log([ qw(pg_dump --format=custom), @options, "--file=$dump", 'postgres' ]) || die "pg_dump failed\n";
}

sub restore_into
{
	my ($database, @options) = @_;
	return run_log([ 'pg_restore', @options, "--dbname=$database", $dump ]) || die "pg_restore failed\n";
}

sub settle
{
	my (%options) = @_;
	return $node->query('SELECT wait_for(name) FROM projections', %options);
}

# The role has its level through a group and owns no object, so only its definitions hold it.
$node->query(<<~'SQL');
	CREATE ROLE admins;
	CREATE ROLE deployer IN ROLE admins;
	SELECT grant_access('admins', 'admin');
	CREATE FUNCTION up(d jsonb) RETURNS jsonb RETURN '{"n": 1}'::jsonb;
	CREATE FUNCTION add(s jsonb, e event) RETURNS jsonb
		RETURN to_jsonb(coalesce(nullif(s, '{}')::int, 0) + (e.data->'n')::int);
	CREATE FUNCTION toggle(s jsonb, e event) RETURNS jsonb
		RETURN CASE WHEN s = '{}' THEN e.data ELSE deleted(s) END;
	CREATE TABLE sums (key text PRIMARY KEY, state jsonb, version bigint, position bigint);
	CREATE TABLE at_once (LIKE sums INCLUDING ALL);
	CREATE TABLE emptied (LIKE sums INCLUDING ALL);
	GRANT ALL ON sums, at_once, emptied TO admins;
	SET ROLE deployer;
	SELECT register_event_type('T', 2, upcast => 'up');
	SELECT create_projection('sums', 'add'), create_projection('at_once', 'add', mode => 'inline'),
		create_projection('emptied', 'toggle', categories => '{b}');
	SELECT append(stream, 'T') FROM unnest('{a-1, a-1, b-1, b-1}'::text[]) stream;
	SQL
settle();
$node->query("CREATE DATABASE $_") for qw(elsewhere whole no_rows no_owner);

is($node->sqlstate('DROP ROLE deployer', dbname => 'elsewhere'), '2BP01', 'another database cannot drop an owner');
is($node->sqlstate('ALTER ROLE deployer RENAME TO other', dbname => 'elsewhere'), '2BP01', 'nor rename it');

{
	my ($first, $second) = ($node->session, $node->session);

	$first->query(q{BEGIN; UPDATE sums SET state = '0' WHERE key = 'a-1'});
	$second->query(q{UPDATE sums SET state = '0' WHERE key = 'b-1'});
	is($node->query($stale), 'sums', 'outside writers do not wait for each other');

	my $pause = $node->pause_at('rebuild_compared');
	$node->query(q{SELECT rebuild('sums')});
	$pause->reached;
	$first->query('COMMIT');
	$pause->resume;
	settle();
	is($node->query($stale), 'sums', 'a rebuild does not clear a write that commits after it has compared the rows');
	$node->query(q{SELECT rebuild('sums')});
	settle();
	is($node->query($stale), '', 'the next one does');

	$first->query(q{SELECT append('c-1', 'T')});
	$second->query('ALTER TABLE at_once RENAME TO renamed; ALTER FUNCTION add RENAME TO plus');
	is($first->query(q{SELECT append('c-1', 'T')}), 2, 'an open session follows a renaming');
	$second->query('ALTER TABLE renamed RENAME TO at_once');
	settle();
}

dump_store();
restore_into('whole', '--jobs=4');
$node->query(q{SELECT append('a-1', 'T')}, dbname => 'whole');
settle(dbname => 'whole');
is($node->query($stale, dbname => 'whole'), '', 'a whole restore leaves nothing stale, though a table is empty');

restore_into('whole', qw(--clean --table=sums));
is($node->query($stale, dbname => 'whole'), 'sums', 'a read model that is restored alone is stale');

dump_store(qw(--exclude-table-data=public.*));
restore_into('no_rows');
$node->query(q{SELECT append('a-1', 'T')}, dbname => 'no_rows');
settle(dbname => 'no_rows');
is($node->query($stale, dbname => 'no_rows'), 'at_once sums', 'and so is one that was dumped without its rows');
$node->query('SELECT rebuild(name) FROM projections WHERE stale', dbname => 'no_rows');
settle(dbname => 'no_rows');
is($node->query(q{SELECT s.state, a.state FROM sums s JOIN at_once a USING (key) WHERE key = 'a-1'}, dbname => 'no_rows'),
	'3|3', 'until it is rebuilt');

dump_store();
$node->query('REASSIGN OWNED BY deployer TO postgres; DROP DATABASE no_rows');
is($node->sqlstate('DROP ROLE deployer'), '2BP01', 'a restored store holds on to its owners too');
$node->query('DROP DATABASE whole; DROP ROLE deployer');
restore_into('no_owner', qw(--no-owner --no-privileges));
cures($node, 'broken_binding', words => qr/role deployer, which does not exist/, dbname => 'no_owner');
$node->query(q{SELECT append('a-1', 'T')}, dbname => 'no_owner');
settle(dbname => 'no_owner');
is($node->query(q{SELECT state FROM sums WHERE key = 'a-1'}, dbname => 'no_owner'), 3, 'the store then works');

done_testing();
