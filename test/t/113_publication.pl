# Change data capture gets whole events, and no publication gets in the store's way.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node);
use EventStore::Test::Sample qw(fill_sample run_sample_file sample_calls attempt $SAMPLE_SETTINGS);

my $COLUMNS = 'position, stream, version, type, data, metadata, id, recorded_at, schema_version, tags';

my $store = start_node('store', allows_streaming => 'logical', settings => $SAMPLE_SETTINGS);
$store->query(<<~"SQL");
	CREATE PUBLICATION everything FOR ALL TABLES;
	CREATE PUBLICATION events FOR TABLE event_store.stored_events ($COLUMNS) WITH (publish = 'insert');
	SELECT pg_create_logical_replication_slot('everything', 'pgoutput');
	SELECT append('early-1', 'Met')
	SQL
is( $store->query(<<~'SQL'), '', 'every table can publish its updates and deletes');
	SELECT relname FROM pg_class
	WHERE relnamespace = 'event_store'::regnamespace AND relkind = 'r'
		AND relreplident <> 'f' AND pg_get_replica_identity_index(oid) IS NULL
	SQL

my $sink = EventStore::Test::Node->new('sink');
my $source = $store->connstr . ' dbname=postgres';
$sink->init;
$sink->start;
$sink->query(<<~"SQL");
	CREATE SCHEMA event_store;
	CREATE TABLE event_store.stored_events (
		position bigint PRIMARY KEY, stream text, version bigint, type text, data jsonb, metadata jsonb, id uuid,
		recorded_at timestamptz, schema_version int, tags text[]);
	CREATE SUBSCRIPTION events CONNECTION '$source' PUBLICATION events
	SQL
$sink->wait_for_query('SELECT count(*) FROM event_store.stored_events', 1);

fill_sample($store);
my %calls = sample_calls($store);
my $session = $store->session;
is(join(' ', grep { attempt($session, $calls{$_})->{output} =~ /replica identity/ } sort keys %calls),
	'', 'no function is refused under a publication of all tables');
run_sample_file($store, 'more_work');
$store->query(q{SELECT count(*) FROM append_streams('[{"stream": "none-1", "expected_version": 0, "events": []}]')});
$store->wait_for_catchup('events');

my $digest = q{SELECT count(*), md5(string_agg(e::text, '' ORDER BY position)) FROM};
is( $sink->query("$digest event_store.stored_events e WHERE stream NOT IN ('old-2', 'account-4', 'sensor-1', 'ping-1')"),
	$store->query(<<~"SQL"), 'a subscriber has every event as written, archived since or not, less its protected fields');
	$digest (
		SELECT position, stream, version, type, CASE type WHEN 'Joined' THEN data || '{"name": null}' ELSE data END,
			metadata, id, recorded_at, schema_version, tags
		FROM read_all(raw => true) WHERE stream NOT IN ('sensor-1', 'ping-1')) e
	SQL
is($sink->query(q{SELECT count(*) FROM event_store.stored_events WHERE stream = 'old-2'}), 4, 'and keeps deleted streams');

cmp_ok($store->query(<<~'SQL'), '>', 5000, 'the changes of all tables can be decoded');
	SELECT count(*) FROM pg_logical_slot_get_binary_changes('everything', NULL, NULL,
		'proto_version', '1', 'publication_names', 'everything')
	SQL

done_testing();
