# Look-ups read little, and building an index is safe beside deletions, damage and restores.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node);

my $node = start_node('main', settings => "search_path = 'public, event_store'\nautovacuum = off");
my ($main, $other) = ($node->session, $node->session);

sub wait_for_indexes
{
	return $node->wait_for_query('SELECT bool_and(position >= head()) FROM indexes');
}

$main->query(<<~'SQL');
	\encoding UTF8
	CREATE EXTENSION event_store_message_db;
	INSERT INTO events (stream, type, data, metadata, tags, id, recorded_at)
	SELECT 'order-' || n / 10, CASE WHEN n % 2000 = 0 THEN 'Rare' ELSE 'Common' END,
		jsonb_build_object('customer', jsonb_build_object('id', n % 2000), 'city', 'Köln ' || n % 2000),
		jsonb_build_object('correlationStreamName', 'flow' || n % 2000 || '-1'), ARRAY['día:' || n % 2000],
		md5(n::text)::uuid, timestamptz '2020-01-01' + n * interval '1 s'
	FROM generate_series(1, 20000) n;
	INSERT INTO events (stream, type, recorded_at) VALUES ('late-1', 'Imported', '2020-01-01 01:00:00.5');
	SELECT create_index('customer', 'data.customer.id'), create_index('city', 'data.city', '{order}');
	CREATE TABLE wanted AS SELECT '7' AS id;
	ANALYZE wanted;
	SQL
wait_for_indexes();
$node->wait_for_query('SELECT count(DISTINCT position) FROM position_lists', 1);

my %LOOKUPS = (
	'a field' => q{events WHERE data->'customer'->>'id' = '7'},
	'a field within its category' => q{events WHERE stream LIKE 'order-%' AND data->>'city' = 'Köln 7'},
	'a join' => q{wanted w JOIN events e ON e.data#>>'{customer,id}' = w.id},
	'a type' => q{events WHERE type = 'Rare'},
	'a time, one of them out of order' => q{events WHERE recorded_at BETWEEN '2020-01-01 01:00' AND '2020-01-01 01:00:08'},
	'a tag' => q{events WHERE tags @> '{día:7}'},
	'ids' => q{events WHERE id = ANY (ARRAY(SELECT md5((n * 1999)::text)::uuid FROM generate_series(1, 10) n))},
	'a prefix' => q{events WHERE stream LIKE 'order-777%'},
	"Message DB's correlation" => q{message_store.get_category_messages('order', correlation => 'flow7')});

sub check_lookups
{
	my ($session, $state, $table, $most_fetched) = @_;

	for my $name (sort keys %LOOKUPS)
	{
		my ($count, $fetched) = split /[|]/, $session->query(<<~"SQL");
			\\encoding UTF8
			BEGIN;
			SELECT idx_tup_fetch AS before FROM pg_stat_xact_user_tables WHERE relname = '$table' \\gset
			SELECT count(*) AS found FROM $LOOKUPS{$name} \\gset
			SELECT :found, idx_tup_fetch - :before FROM pg_stat_xact_user_tables WHERE relname = '$table';
			COMMIT
			SQL
		ok($count == 10 && $fetched <= $most_fetched, "$state, a look-up by $name reads little")
		  or diag("found $count, and fetched $fetched rows of $table");
	}
	return;
}

check_lookups($main, 'live', 'stored_events', 200);
$main->query(q{SELECT archive('0')});
cmp_ok($main->query('SELECT count(*) FROM archived_segments'), '>', 100, 'the archive has many segments');
check_lookups($main, 'archived', 'archived_segments', 25);
is($main->query('SELECT (SELECT count(*) FROM stored_tags) + (SELECT count(*) FROM archived_ids)'),
	0, 'archived tags and ids take no rows');

# A lane for each category, and each lane has a segment around every one of these positions.
$main->query(q{CREATE DATABASE lanes});
my $lanes = $node->session(dbname => 'lanes');
$lanes->query(<<~'SQL');
	CREATE EXTENSION event_store;
	INSERT INTO events (stream, type, tags)
	SELECT 'kind' || n % 8 || '-1', 'Noted', ARRAY['tag:' || n % 2400] FROM generate_series(1, 24000) n;
	SELECT archive('0');
	SQL
is($lanes->query(<<~'SQL'), '10|17', 'a look-up tries the lanes until it has its event, and then begins with that one');
	BEGIN;
	SELECT pg_stat_get_xact_tuples_fetched('archived_segments_by_position'::regclass) AS before \gset
	SELECT count(*) AS found FROM events WHERE tags @> '{tag:80}' \gset
	SELECT :found, pg_stat_get_xact_tuples_fetched('archived_segments_by_position'::regclass) - :before;
	COMMIT
	SQL

# The archived rows are still in the live table's index, and an old snapshot keeps them from being killed.
my $old = $node->session(dbname => 'lanes');
$lanes->query(<<~'SQL');
	INSERT INTO events (stream, type, tags)
	SELECT 'kind1-2', 'Noted', CASE WHEN n % 5000 = 0 THEN '{rare}'::text[] END FROM generate_series(1, 20000) n
	SQL
$old->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM streams');
$lanes->query(q{SELECT archive('0')});
for my $order (qw(ASC DESC))
{
	my ($count, $entries) = split /[|]/, $lanes->query(<<~"SQL");
		BEGIN;
		SELECT pg_stat_get_xact_tuples_returned('stored_events_by_position'::regclass) AS before \\gset
		SELECT cardinality(ARRAY(SELECT position FROM events WHERE tags @> '{rare}' ORDER BY 1 $order)) AS found \\gset
		SELECT :found, pg_stat_get_xact_tuples_returned('stored_events_by_position'::regclass) - :before;
		COMMIT
		SQL
	ok($count == 4 && $entries < 2000, "a look-up in order $order passes few rows that await vacuum")
	  or diag("found $count, and passed $entries entries");
}
$old->query('COMMIT');

my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
$main->query(q{CREATE DATABASE latin TEMPLATE template0 ENCODING LATIN1 LOCALE 'C'});
$node->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", 'postgres' ], 'the store is dumped');
$node->command_ok([ 'pg_restore', '--dbname=latin', $dump ], 'and restored in another encoding');
my $latin = $node->session(dbname => 'latin');
$latin->query('ANALYZE wanted');
check_lookups($latin, 'restored', 'archived_segments', 25);

# A worker has read an event, and has yet to store its entries.
my $pause = $node->pause_at('indexer_events_read');
$main->query(q{SELECT create_index('secret', 'data.secret', '{doomed}'), append('doomed-1', 'Told', '{"secret": 1}')});
$pause->reached;
$other->start(q{SELECT delete_stream('doomed-1')});
$node->wait_until_blocked($other);
$pause->resume;
is($other->finish->{output}, 1, 'deleting a stream waits for the worker');
$main->query(q{SELECT append('late-1', 'Noted')});
wait_for_indexes();
is($main->query(q{SELECT count(*) FROM list_chunks JOIN stored_indexes USING (list) WHERE name = 'secret'}),
	0, 'and leaves no hash of its values');

$other->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM indexes');
$main->query(q{SELECT append('late-1', 'Noted')});
wait_for_indexes();
is($other->sqlstate(q{SELECT drop_index('city')}), '40001', 'an old snapshot cannot drop an index that has grown');
$other->query('ROLLBACK');

$other->query(qq{SET plan_cache_mode = force_generic_plan; PREPARE find AS SELECT count(*) FROM $LOOKUPS{'a field'}});
like($other->query('EXPLAIN EXECUTE find'), qr/Narrowed By: index customer/, 'a prepared statement uses an index');
$main->query(q{SELECT drop_index('customer')});
unlike($other->query('EXPLAIN EXECUTE find'), qr/Narrowed By/, 'until that is dropped');
is($main->query('SELECT count(*) FROM list_chunks WHERE list >= 100 AND list NOT IN (SELECT list FROM stored_indexes)'),
	0, 'with all its entries');

$main->query(<<~'SQL');
	BEGIN;
	ALTER TABLE list_chunks DISABLE TRIGGER append_only;
	UPDATE list_chunks SET entries = '\xff';
	ALTER TABLE list_chunks ENABLE ALWAYS TRIGGER append_only;
	COMMIT
	SQL
my $of_type = "SELECT count(*) FROM $LOOKUPS{'a type'}";
like(($node->psql('postgres', $of_type))[2], qr/is damaged.*SELECT event_store.rebuild_indexes\(\)/s, 'a damaged list names its cure');
$main->query('SELECT rebuild_indexes()');
is($main->query($of_type), 10, 'which works at once');
wait_for_indexes();
$node->wait_for_query(q{SELECT count(DISTINCT position) FROM position_lists WHERE list IN (3, 4) OR list IN (SELECT list FROM stored_indexes)}, 1);
is($main->query($of_type), 10, 'and when workers have built the lists again');

$main->query(<<~'SQL');
	BEGIN;
	ALTER TABLE archived_segments DISABLE TRIGGER append_only;
	UPDATE archived_segments SET body = body || '\x00' WHERE 5000 BETWEEN first_position AND last_position AND lane = 0;
	ALTER TABLE archived_segments ENABLE ALWAYS TRIGGER append_only;
	SELECT create_index('stuck', 'data.customer.id');
	COMMIT
	SQL
$node->wait_for_log(qr/could not build an index: archive segment .* is damaged/);
$main->query(q{SELECT append('late-1', 'Noted')});
$node->wait_for_query(q{SELECT position = head() FROM indexes WHERE name = 'city'});
pass('an index that damage keeps from being built does not stop the others');

done_testing();
