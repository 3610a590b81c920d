# A role that gets a level and a limit in one commit never has the one without the other.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node);
use EventStore::Test::Pause qw($CREATE_PAUSE_POINT);

my $node = start_node('main', settings => "search_path = 'public, event_store'");
my $COUNT = q{SELECT count(*) FROM read_all() WHERE stream = 'b-1'};

sub grant_and_limit
{
	my ($role) = @_;
	return "BEGIN; SELECT grant_access('$role', 'read'), limit_access('$role', '{a}')";
}

# A store that has no limits yet, and a session that has looked at its rights there.
sub new_store
{
	my ($role) = @_;

	$node->query("CREATE ROLE $role LOGIN; CREATE DATABASE $role");
	my $admin = $node->session(dbname => $role);
	$admin->query(<<~"SQL");
		CREATE EXTENSION event_store;
		SELECT append('a-1', 'T'), append('b-1', 'T');
		GRANT USAGE ON SCHEMA event_store TO $role;
		GRANT EXECUTE ON FUNCTION stream_version, is_unlimited, in_scope, if_in_scope TO $role
		SQL
	my $user = $node->session(dbname => $role, user => $role);
	$user->query(q{SELECT stream_version('a-1')});
	return ($admin, $user);
}

my ($admin, $user) = new_store('early');
my $pause = $node->pause_at('grants_committed', dbname => 'early');
$admin->query(grant_and_limit('early'));
is($user->query(q{SELECT stream_version('b-1')}), 1, 'an open change holds up nobody, and does not count yet');
$admin->start('COMMIT');
$pause->reached;
isnt($user->run($COUNT)->{output}, 1, 'a commit that has not been announced shows no other stream');
$pause->resume;
$admin->finish;
is($user->query('SELECT stream FROM read_all()'), 'a-1', 'and then the role has its own');

($admin, $user) = new_store('planning');
$admin->query(<<~"SQL");
	$CREATE_PAUSE_POINT
	GRANT SELECT ON streams TO planning;
	CREATE FUNCTION folded() RETURNS bool IMMUTABLE LANGUAGE plpgsql AS 'BEGIN PERFORM pause_point(''planning''); RETURN true; END'
	SQL
$pause = $node->pause_at('planning', dbname => 'planning');
$user->start(q{SELECT stream FROM streams WHERE folded() ORDER BY 1});
$pause->reached;
$admin->query(grant_and_limit('planning') . '; COMMIT');
$pause->resume;
is($user->finish->{sqlstate}, '40001', 'a plan that was begun without the limit is not run');
is($user->query('SELECT stream FROM streams'), 'a-1', 'and the next one has its own');

done_testing();
