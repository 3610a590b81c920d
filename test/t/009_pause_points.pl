# The pause points that other tests bring about races with.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node);

my $node = start_node('main', settings => "search_path = 'public, event_store'");
my $session = $node->session;

my $pause = $node->pause_at('feed_positions_drawn');
is($node->query(q{SET event_store.pause_points = off; SELECT append('a-1', 'T')}), 1, 'turned off, they stop nobody');

$session->start(q{SET lock_timeout = 1; SELECT append('a-1', 'T'); RESET lock_timeout});
is($pause->reached, $session->pid, 'a backend stops');
$node->wait_for_query(
	q{SELECT clock_timestamp() > waitstart + '20 ms' FROM pg_locks WHERE NOT granted AND pid = } . $session->pid);
$pause->resume;
is($session->finish->{output}, 2, 'and goes on, whatever its lock_timeout');

$session->query(<<~'SQL');
	CREATE FUNCTION echo(e event) RETURNS void LANGUAGE sql AS $$ SELECT append('echo-1', 'T') $$;
	SQL
$pause = $node->pause_at('feed_positions_drawn');
$session->query(q{SELECT create_projection('echoes', handler => 'echo', categories => '{a}')});
is($session->query('SELECT backend_type FROM pg_stat_activity WHERE pid = ' . $pause->reached),
	'event_store worker', 'a worker stops');
undef $pause;
$node->wait_for_query(q{SELECT stream_version('echo-1')}, 2);
pass('and goes on when the pause is dropped');

$session->query('CREATE ROLE stranger');
is($session->sqlstate('SET ROLE stranger; SET event_store.pause_points = on'),
	'42501', 'only a superuser turns them on');

done_testing();
