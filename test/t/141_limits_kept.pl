# Limits through dumps, renames, concurrent changes and a pooler: none leaves a role with more.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils qw(run_log);
use Test::More;

use EventStore::Test qw(start_node);
use EventStore::Test::Pooler qw(start_pooler);
use EventStore::Test::Health qw(cures finds);

my $node = start_node('main', settings => q{search_path = 'public, event_store'});
my $folder = PostgreSQL::Test::Utils::tempdir();
my $admin = $node->session;
my $SEEN = q{SET app.tenant = 'beta'; SELECT string_agg(stream, ' ' ORDER BY position) FROM events};
my $FILL = q{SELECT count(append(s, 'Made', tags => '{t}')) FROM unnest('{order-1@acme, order-1@beta, user-1}'::text[]) s};

local @ENV{qw(PGHOST PGPORT)} = ($node->host, $node->port);

$admin->query(<<~"SQL");
	CREATE ROLE acme LOGIN; CREATE ROLE pool LOGIN; CREATE ROLE users LOGIN; CREATE ROLE relay LOGIN;
	CREATE FUNCTION chosen() RETURNS text LANGUAGE sql STABLE RETURN current_setting('app.tenant', true);
	SELECT enable_tenants(), create_subscription('outbox', '{user}'), create_subscription('other');
	SELECT limit_access('acme', tenant => 'acme'), limit_access('pool', tenant_from => 'chosen'), limit_access('users', '{user}');
	SELECT grant_access(role, 'write') FROM unnest('{acme, pool, users}'::regrole[]) role;
	SELECT grant_subscription('relay', 'outbox');
	$FILL
	SQL

sub outcome
{
	my ($sql, %options) = @_;
	my $result = $node->session(%options)->run($sql);

	return $result->{sqlstate} eq '00000' ? $result->{output} : $result->{sqlstate};
}

sub rights_in
{
	my ($database) = @_;

	return join ', ', (map { outcome($SEEN, dbname => $database, user => $_) } qw(acme pool users)),
	  map { outcome("BEGIN; SELECT stream FROM receive('$_'); ROLLBACK", dbname => $database, user => 'relay') } qw(outbox other);
}

sub run_or_die
{
	my (@command) = @_;

	run_log(\@command) or die "failed: @command\n";
	return;
}

my $WHOLE = 'order-1@acme, order-1@beta, user-1, user-1, 42501';
my $NONE = join ', ', ('42501') x 5;
is(rights_in('postgres'), $WHOLE, 'the original');

run_or_die(qw(pg_dump --format=custom), "--file=$folder/custom", 'postgres');
run_or_die(qw(pg_dump --format=directory --jobs=2 --no-sync), "--file=$folder/directory", 'postgres');
run_or_die(qw(pg_dump), "--file=$folder/plain", 'postgres');
run_or_die(qw(pg_dump --schema-only), "--file=$folder/schema", 'postgres');
$admin->query("CREATE DATABASE $_") for qw(custom directory plain schema_only no_privileges in_steps);

run_or_die(qw(psql --no-psqlrc --quiet --set=ON_ERROR_STOP=1), "--file=$folder/plain", 'plain');
run_or_die(qw(pg_restore --single-transaction --dbname=custom), "$folder/custom");
run_or_die(qw(pg_restore --exit-on-error --jobs=2 --dbname=directory), "$folder/directory");
is(rights_in($_), $WHOLE, "a dump keeps limits: $_") for qw(plain custom directory);

run_or_die(qw(psql --no-psqlrc --quiet --set=ON_ERROR_STOP=1), "--file=$folder/schema", 'schema_only');
$node->query("SELECT enable_tenants(), create_subscription('outbox'), create_subscription('other'); $FILL", dbname => 'schema_only');
is(rights_in('schema_only'), $NONE, 'a dump of the schema leaves limited roles nothing');
$node->query(q{SELECT grant_access('acme', 'write'), grant_access('users', 'read'), limit_access('users', '{user}')},
	dbname => 'schema_only');
is(rights_in('schema_only'), '42501, 42501, user-1, 42501, 42501', 'until limit_access, and not grant_access, says what');
finds($node, 'unusable_limit', dbname => 'schema_only', words => qr/^(?:acme|pool): role is limited/);

run_or_die(qw(pg_restore --exit-on-error --schema-only --dbname=in_steps), "$folder/custom");
my $early = $node->session(dbname => 'in_steps', user => 'acme');
is($early->sqlstate($SEEN), '42501', 'likewise between the schema and the data');
run_or_die(qw(pg_restore --exit-on-error --data-only --dbname=in_steps), "$folder/custom");
is($early->query($SEEN), 'order-1@acme', 'and that session gets its limits with the data');

run_or_die(qw(pg_restore --exit-on-error --no-privileges --no-owner --dbname=no_privileges), "$folder/custom");
is(outcome('TABLE event_store.events', dbname => 'no_privileges', user => 'acme'), '42501',
	'a dump without privileges gives no level');
$node->query(q{SELECT grant_access(role::regrole, level) FROM (VALUES ('acme', 'read'), ('pool', 'read'), ('users', 'read'),
	('relay', 'read')) v (role, level)}, dbname => 'no_privileges');
is(rights_in('no_privileges'), $WHOLE, 'and a new level comes with the old limits');
$admin->query("DROP DATABASE $_ WITH (FORCE)") for qw(custom directory plain schema_only no_privileges in_steps);

# Roles belong to the server, and another database cannot update the store's rows.
is($node->sqlstate($_, dbname => 'template1'), '2BP01', "from another database: $_")
  for 'ALTER ROLE acme RENAME TO other', 'DROP ROLE acme';
$admin->query('ALTER ROLE acme RENAME TO spare; ALTER ROLE users RENAME TO acme; ALTER ROLE spare RENAME TO users');
is(rights_in('postgres'), 'user-1, order-1@beta, order-1@acme, user-1, 42501', 'roles that swap names keep their own limits');
$admin->query(q{SELECT revoke_access('acme')});
is($node->sqlstate('DROP ROLE acme', dbname => 'template1'), '00000', 'revoke_access frees a role');
$admin->query(q{ALTER ROLE users RENAME TO acme; CREATE ROLE late LOGIN; SELECT grant_access('late', 'write')});

my $late = $node->session(user => 'late');
$late->query('PREPARE listed AS SELECT count(*) FROM streams; BEGIN ISOLATION LEVEL REPEATABLE READ');
is($late->query('EXECUTE listed; SELECT count(*) FROM events'), "3\n3", 'an unlimited role sees all');
$admin->query(q{SELECT limit_access('late', tenant => 'beta')});
is($late->query('SELECT count(*) FROM events; EXECUTE listed; COMMIT'), "1\n1", 'a new limit reaches an open transaction');

# Another tenant's uncommitted match holds up neither a query nor a condition.
my $acme = $node->session(user => 'acme');
$late->query(q{BEGIN; SELECT append('order-2@beta', 'Made', tags => '{unique}')});
my $claim = q{SELECT append_if('[{"stream": "order-2@acme", "type": "Made", "tags": ["unique"]}]', '[{"tags": ["unique"]}]', 0)};
is($acme->sqlstate("SET lock_timeout = '10 s'; $claim"), '00000', 'two tenants claim one tag at once');
is($acme->query(q{SELECT stream FROM read_tagged('[{"tags": ["unique"]}]')}), 'order-2@acme', 'and each reads its own');
my $rival = $node->session(user => 'pool');
$rival->start(q{SET app.tenant = 'beta'; } . $claim =~ s/order-2\@acme/order-3\@beta/r);
$node->wait_until_blocked($rival);
$late->query('COMMIT');
is($rival->finish->{sqlstate}, 'VE005', 'within a tenant, one claim waits for the other and fails');

# All clients share one server.
my ($host, $pooled_port) = ($node->host, start_pooler($node, dbname => 'postgres', user => 'pool', servers => 1));
my %clients = map { $_ => EventStore::Test::Session->new('psql', "--dbname=host=$host port=$pooled_port dbname=pooled") }
  qw(acme beta careless);
is($clients{acme}->pid, $clients{beta}->pid, 'pooled clients share a server process');
for my $tenant (qw(acme beta acme))
{
	is($clients{$tenant}->query(<<~"SQL"), "$tenant\n$tenant\n$tenant", "a transaction of $tenant has that tenant");
		BEGIN; SET LOCAL app.tenant = '$tenant';
		SELECT DISTINCT tenant FROM streams; SELECT DISTINCT tenant(stream) FROM read_all();
		SELECT current_tenant() FROM append('order-1\@$tenant', 'Paid'); COMMIT
		SQL
	is($clients{careless}->sqlstate('TABLE events'), '42501', 'and leaves it to no other client');
}

$admin->query('DROP FUNCTION chosen');
cures($node, 'unusable_limit', words => qr/^pool: role has no tenant, as function public.chosen/);

done_testing();
