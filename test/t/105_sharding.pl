# The shipped router, in front of four shards on two servers.
use strict;
use warnings FATAL => 'all';

use Digest::SHA qw(sha256);
use JSON::PP qw(encode_json);
use PostgreSQL::Test::Utils qw(command_ok);
use Test::More;

use EventStore::Test qw(start_node);

my $router = EventStore::Test::Node->new('router');
$router->init;
$router->append_conf('postgresql.conf', "shared_preload_libraries = ''\nsearch_path = 'public, event_router'");
$router->start;
plan skip_all => 'needs PL/Proxy and postgres_fdw'
  if $router->query(q{SELECT count(*) FROM pg_available_extensions WHERE name IN ('plproxy', 'postgres_fdw')}) < 2;

my ($east, $west) = map { start_node($_, settings => q{search_path = 'public, event_store'}) } qw(east west);
my @homes = ($east, $west, $east, $west);
my @databases = map { "shard's $_" } 0 .. 3;

sub on_shard
{
	my ($shard, $sql) = @_;
	return $homes[$shard]->query($sql, dbname => $databases[$shard]);
}

sub set_shards
{
	my @shards = map { { host => $homes[$_]->host, port => $homes[$_]->port, dbname => $databases[$_] } } 0 .. 3;
	return $router->query('SELECT set_shards($$' . encode_json(\@shards) . '$$)');
}

# As a client would work it out.
my %stream_on = map { (ord(sha256("account-$_")) % 4 => "account-$_") } 1 .. 40;

$_->query('CREATE ROLE service LOGIN') for $east, $west;
for my $shard (0 .. 3)
{
	$homes[$shard]->query(qq{CREATE DATABASE "$databases[$shard]"});
	on_shard($shard, <<~'SQL');
		CREATE EXTENSION event_store;
		CREATE TABLE balances (account text PRIMARY KEY, balance int NOT NULL DEFAULT 0);
		CREATE FUNCTION balance(s balances, e event) RETURNS balances
			RETURN (s.account, s.balance + (e.data->>'amount')::int)::balances;
		SELECT create_projection('balances', 'balance'), grant_access('service', 'write');
		SQL
}

command_ok([ 'psql', '-X', '--file=contrib/sharding/router.sql', $router->connstr('postgres') ], "the script runs, time $_")
  for 1, 2;
is($router->sqlstate(q{SELECT set_shards('[{}, {}, {}]')}), '22023', 'three shards are refused');
is($router->sqlstate(q{SELECT set_shards('[{}, {}]')}), '22023', 'so are shards without an address');
set_shards();
is($router->sqlstate(q{SELECT set_shards('[{}, {}]')}), '55000', 'and a change of their number');
my @reversed = map { { host => $homes[$_]->host, port => $homes[$_]->port, dbname => $databases[$_] } } 3, 2, 1, 0;
is($router->sqlstate('SELECT set_shards($$' . encode_json(\@reversed) . '$$)'), '55000', 'or of their order');
$router->query(<<~'SQL');
	CREATE ROLE app LOGIN;
	CREATE ROLE stranger LOGIN;
	SELECT map_role('app', 'service'), map_role('postgres', 'postgres');
	SELECT join_read_model('balances');
	GRANT SELECT ON balances TO app;
	SQL

my $app = $router->session(user => 'app');
my $TOTAL = 'SELECT count(*), sum(balance) FROM balances';

sub deposit
{
	my ($shard, $more) = @_;
	return qq{SELECT append('$stream_on{$shard}', 'Deposited', '{"amount": 1}'} . ($more // '') . ')';
}

$app->query(q{SELECT append('account-' || i, 'Deposited', '{"amount": 10}', 0) FROM generate_series(1, 40) i});
is($app->query(qq{SELECT append_batch('$stream_on{1}', '[{"type": "T", "data": {"amount": 5}}]', 1)}), 2, 'a batch');
for my $shard (0 .. 3)
{
	is(on_shard($shard, "SELECT stream_version('$stream_on{$shard}') > 0"), 't', "shard $shard has its stream");
	is($app->query("SELECT string_agg(DISTINCT shard_of(stream)::text, ',') FROM read_all($shard)"), $shard, 'and no others');
}
is($app->query("SELECT * FROM read_stream('$stream_on{1}')"),
	on_shard(1, "SELECT * FROM read_stream('$stream_on{1}')"), 'a stream reads as it does on its shard');
is($app->query("SELECT stream_version('$stream_on{1}'), state('balances', '$stream_on{1}')->'balance'"), '2|15', 'state');
$app->query(q{SELECT wait_for('balances')});
is($app->query($TOTAL), '40|405', 'the read models are joined');
is($router->query(q{SELECT count(*), sum(f) FROM forget('nobody') f}), '4|0', 'forget reaches every shard');

is($app->sqlstate(deposit(0, ', 0')), 'VE001', 'a SQLSTATE comes through');
is($app->sqlstate('SELECT read_all(4)'), '22023', 'a shard that does not exist');
is($app->sqlstate(q{SELECT forget('nobody')}), '42501', 'the level on the shard applies');
is($app->sqlstate(q{SELECT map_role('app', 'postgres')}), '42501', 'a role cannot choose its own');
is($router->sqlstate(q{SELECT event_router.append('a-1', 'T')}, user => 'stranger'), '42501', 'a role that is not mapped can do nothing');
$app->query('BEGIN; ' . deposit(0) . '; ROLLBACK');
is($app->query("SELECT stream_version('$stream_on{0}')"), 2, 'a rollback on the router undoes no append');

$west->stop('immediate');
my $with_id = deposit(1, q{, id => '00000000-0000-0000-0000-000000000001'});
is($app->sqlstate($with_id), 'XX000', 'an append to a shard that is down fails');
is($app->query(deposit(0)), 3, 'the other shards take appends');
isnt($app->sqlstate($TOTAL), '00000', 'a joined read model fails rather than leave rows out');
is($app->sqlstate("$TOTAL WHERE shard = 0"), '00000', 'unless the query names a shard that is up');
is($app->query(q{SELECT shard FROM health() WHERE finding = 'unreachable'}), "1\n3", 'health() names the shards');
$west->start;
is($app->query("$with_id; $with_id"), "3\n3", 'once it is back, the append can be sent again safely');

# Shard 3 moves from west to east, by the manual's steps.
my $cursor = $app->query('SELECT max(position) FROM read_all(3)');
my $dump = $west->basedir . '/dump';
$west->query(<<~"SQL");
	ALTER DATABASE "$databases[3]" SET default_transaction_read_only = on;
	SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
	WHERE datname = \$\$$databases[3]\$\$ AND backend_type = 'client backend';
	SQL
is($router->sqlstate(deposit(3), user => 'app'), '25006', 'a shard that is moving takes no appends');
command_ok([ 'pg_dump', '--format=custom', "--file=$dump", $west->connstr($databases[3]) ], 'dump');
$east->query(qq{CREATE DATABASE "$databases[3]"});
command_ok([ 'pg_restore', '--exit-on-error', '--dbname=' . $east->connstr($databases[3]), $dump ], 'restore');
$homes[3] = $east;
on_shard(3, 'SELECT resume()');
set_shards();

is($app->query(deposit(3, ', 1')), 2, 'an open session follows the move');
is($app->query("SELECT stream, version FROM read_all(3, $cursor)"), "$stream_on{3}|2", 'and so does a cursor');
$west->query(qq{DROP DATABASE "$databases[3]" WITH (FORCE)});
$app->query(q{SELECT wait_for('balances')});
is($app->query($TOTAL), '40|409', 'nothing is lost or doubled');
is($app->query('SELECT * FROM health()'), '', 'and all is well');

on_shard($_, q{SELECT enable_tenants(), protect('Joined', '{name}', 'user')}) for 0 .. 3;
$app->query(qq{SELECT append('user-1\@$_', 'Joined', '{"user": "ann", "name": "Ann"}')}) for qw(acme globex);
is($router->query(q{SELECT sum(f) FROM forget('ann', tenant => 'acme') f}), 1, 'forget keeps to a tenant');
is($router->query(q{SELECT sum(f) FROM forget('ann', everywhere => true) f}), 1, 'or covers the others too');

done_testing();
