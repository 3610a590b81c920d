# What is new in PostgreSQL 17.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node);
use EventStore::Test::Tables qw(project apply);

my $node = start_node('main');
my $session = $node->session;
plan skip_all => 'needs PostgreSQL 17' if $session->query('SHOW server_version_num') < 170_000;
$session->query('SET search_path = public, event_store');

subtest 'workers are not ordinary sessions' => sub {
	$session->query(<<~'SQL');
		CREATE TABLE slow (key text PRIMARY KEY);
		CREATE FUNCTION only_clients() RETURNS event_trigger LANGUAGE plpgsql AS $$
		BEGIN
			ASSERT (SELECT backend_type = 'client backend' FROM pg_stat_activity WHERE pid = pg_backend_pid());
		END $$;
		CREATE EVENT TRIGGER only_clients ON login EXECUTE FUNCTION only_clients();
		ALTER DATABASE postgres SET transaction_timeout = '100ms';
		SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
		WHERE datname = 'postgres' AND backend_type LIKE 'event_store%';
		SQL
	project($session, 'slow', 'PERFORM pg_sleep(0.3)');
	apply($session, 'slow', 1);
	is($session->query('TABLE slow'), 'slow-1', 'no login trigger or transaction_timeout stops them');
	$session->query('ALTER DATABASE postgres RESET transaction_timeout');
};

done_testing();
