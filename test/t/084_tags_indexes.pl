# Random queries give what the model does, wherever the events are: behind the type index or beyond
# it, moved by VACUUM FULL, archived, deleted, or on a standby.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

use EventStore::Test qw(seed start_node);

seed();
my $node = start_node('main', allows_streaming => 1, settings => 'jit = off');
$node->backup('base');
my $standby = EventStore::Test::Node->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;

my $main = $node->session;
$main->query(slurp_file('test/t/080_tags_model.sql'));
$main->query('SELECT setseed(' . rand() . ')');
$main->query(<<~'SQL');
	BEGIN;
	SELECT event_store.append('undone-1', 'T1', tags => '{tag:1}') FROM generate_series(1, 100);
	ROLLBACK;
	SELECT count(event_store.append('c' || n % 3 || '-' || below(20),
		CASE WHEN n IN (7, 4096, 4097, 9000) THEN 'Rare' ELSE 'T' || below(12) END,
		tags => some_of('tag:', below(4), 12)))
	FROM generate_series(1, 9000) n;

	CREATE TABLE asked AS
	SELECT query, below(2) * below(9000) AS after, nullif(below(3) * 20, 0) AS max_count, n % 2 = 0 AS backward
	FROM (SELECT n, CASE WHEN n <= 8 THEN '[{"types": ["Rare"]}]' ELSE random_query() END AS query
		FROM generate_series(1, 40) n) q;
	CREATE TABLE answers AS SELECT asked.*, ARRAY(
		SELECT position FROM event_store.events WHERE position > after AND matches(query, type, tags)
		ORDER BY CASE WHEN backward THEN -position ELSE position END) AS positions
	FROM asked;
	CREATE VIEW mistakes AS SELECT query, after, max_count, backward FROM answers
	WHERE positions[:coalesce(max_count, 9000)] <> ARRAY(
		SELECT position FROM event_store.read_tagged(query, after, max_count, backward));
	SQL

sub append_if
{
	my ($query) = @_;
	return $main->sqlstate(qq{SELECT event_store.append_if('[{"stream": "new-1", "type": "New"}]', '$query')});
}

$node->wait_for_query('SELECT min(position) > 9000 FROM event_store.position_lists');
is($main->query('TABLE mistakes'), '', 'with the type index');

my $fetched = $main->query(<<~'SQL');
	SELECT pg_stat_force_next_flush() \gset
	BEGIN;
	SELECT count(*) FROM event_store.read_tagged('[{"types": ["Rare"]}]') \gset
	SELECT pg_stat_get_xact_tuples_returned('event_store.stored_events_by_position'::regclass);
	COMMIT;
	SQL
cmp_ok($fetched, '<', 1000, 'which spares a query the events of other types');

$standby->wait_for_query('SELECT event_store.head()', 9100);
$node->wait_for_catchup($standby);
is($standby->query('TABLE mistakes'), '', 'on a standby');
is($standby->sqlstate(q{SELECT event_store.append_if('[{"stream": "new-1", "type": "New"}]', '[]')}),
	'25006', 'which cannot append');

$main->query('VACUUM FULL event_store.stored_events');
is($main->query('TABLE mistakes'), '', 'after the rows have moved');

$main->query(q{SELECT event_store.archive(categories => '{c0,c1}'); VACUUM FULL event_store.stored_events});
is($main->query('TABLE mistakes'), '', 'with most events archived');

# Of the events with the secret tag, one is archived and one is live.
$main->query(<<~'SQL');
	SELECT event_store.append('doomed-1', 'Doomed', tags => '{secret,shared}');
	SELECT event_store.append('kept-1', 'Kept', tags => '{shared}');
	SELECT event_store.archive(categories => '{doomed,kept}');
	SQL
is(append_if('[{"tags": ["secret"]}]'), 'VE005', 'a condition sees an archived tag');
is(append_if('[{"types": ["Doomed"]}]'), 'VE005', 'and an archived type');
$main->query(q{SELECT event_store.append('doomed-1', 'Doomed', tags => '{secret}')});
$main->query(q{SELECT event_store.delete_stream('doomed-1')});
is(append_if('[{"tags": ["secret"]}, {"types": ["Doomed"]}]'), '00000', 'but not a deleted stream');
is($main->query(q{SELECT tag FROM event_store.stored_tags WHERE tag NOT LIKE 'tag:%'}), '', 'whose tags are gone');
is($main->query(q{SELECT stream FROM event_store.read_tagged('[{"tags": ["shared"]}]')}), 'kept-1', 'while others keep theirs');

my $late = q{SELECT string_agg(stream, ' ') FROM event_store.read_tagged('[{"tags": ["late"]}]')};
$main->query(q{BEGIN; SELECT event_store.append('slow-1', 'Put', tags => '{late}')});
$node->query(q{SELECT event_store.append('fast-1', 'Put', tags => '{late}')});
$standby->wait_for_query(q{SELECT event_store.stream_version('fast-1')}, 1);
is($standby->query($late), '', 'a standby stops before an open append');
$main->query('COMMIT');
$standby->wait_for_query($late, 'slow-1 fast-1');

done_testing();
