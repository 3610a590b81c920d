# While an old snapshot keeps every version of the rows that batches rewrite, no batch reads them.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node);

my $node = start_node('main', settings => <<~'CONF');
	search_path = 'public, event_store'
	synchronous_commit = off
	CONF
my $session = $node->session;

$session->query(<<~'SQL');
	CREATE FUNCTION latest(s jsonb, e event) RETURNS jsonb RETURN e.data;
	SELECT create_projection('p', 'latest', partitions => 2), create_subscription('s');
	SELECT wait_for('p');

	CREATE PROCEDURE batches(count int) LANGUAGE plpgsql AS $$
	BEGIN
		FOR i IN 1..count LOOP
			PERFORM append('a-' || gen_random_uuid(), 'T');
			COMMIT;
			PERFORM ack(receipt) FROM receive('s', wait => '1 min');
			PERFORM catch_up('p');
			COMMIT;
		END LOOP;
	END $$;

	-- Pages of their tables that so many batches of this session visit.
	CREATE FUNCTION pages() RETURNS bigint RETURN (
		SELECT sum(pg_stat_get_blocks_fetched(name))
		FROM unnest('{checkpoints, partition_leases}'::regclass[]) name);
	ALTER SYSTEM SET event_store.max_workers = 0;
	SELECT pg_reload_conf();
	SQL
$node->wait_for_query(q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'event_store worker'}, 0);

sub pages_for
{
	my ($batches) = @_;
	my $before = $session->query('SELECT pages()');

	$session->query("CALL batches($batches); SELECT pg_stat_force_next_flush()");
	return $session->query('SELECT pages()') - $before;
}

my $old = $node->session;
$old->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
my $first = pages_for(500);
pages_for(2000);
cmp_ok(pages_for(500), '<', 1.2 * $first, 'later batches visit no more pages than the first');

done_testing();
