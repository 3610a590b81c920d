# Reads by type skip ahead through the type index, and must find just what a plain filter does.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node seed);

seed();
my $node = start_node('main', settings => q{search_path = 'event_store, public'});
my $session = $node->session;

$session->query('SELECT setseed(' . rand() . ')');
$session->query(<<~'SQL');
	SELECT count(append((ARRAY['a', 'b'])[1 + n % 2] || '-' || n % 50,
		CASE WHEN random() < 0.0005 OR n IN (1, 4096, 4097, 28672, 28673, 30000) THEN 'Rare'
			WHEN random() < 0.002 THEN 'Odd' ELSE 'Common' END))
	FROM generate_series(1, 30000) n;
	CREATE TABLE public.model AS SELECT position, stream, type FROM events;
	SQL
$node->wait_for_query('SELECT min(position) FROM event_store.position_lists', 30_000);

sub check_reads
{
	my ($state) = @_;

	for my $types ('{Rare}', '{Rare,Odd}', '{Missing}', '{""}', '{}')
	{
		for my $backward (qw(false true))
		{
			my ($after, $through) = (int rand 9000, 21_000 + int rand 12_000);
			my $categories = ('{a}', '{a,b}')[ rand 2 ];
			my $order = $backward eq 'true' ? 'DESC' : 'ASC';

			is( $session->query(<<~"READ"), $session->query(<<~"MODEL"), "$state: $types, $order");
				SELECT position FROM read_all($after, NULL, '$categories', '$types', $through, $backward)
				READ
				SELECT position FROM model WHERE position > $after AND position <= $through
					AND category(stream) = ANY ('$categories') AND type = ANY ('$types')
				ORDER BY position $order
				MODEL
		}
	}
	return;
}

check_reads('live');

is( $session->query(<<~'SQL'), 't', 'a rare type is found without reading most of the log');
	BEGIN;
	SELECT pg_stat_get_xact_tuples_fetched('stored_events_by_position'::regclass) AS before \gset
	SELECT count(*) AS found FROM read_all(types => '{Rare}') \gset
	SELECT :found >= 6
		AND pg_stat_get_xact_tuples_fetched('stored_events_by_position'::regclass) - :before < 10000;
	COMMIT
	SQL

$session->query(q{SELECT archive(categories => '{a}', max_count => 9000)});
check_reads('partly archived');

done_testing();
