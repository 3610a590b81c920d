# The sample store uses every feature, so one feature's rows can hide a check that fails without them.
# These stores use one each, and then lose their events in each way. No check may call them damaged.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node);

my $node = start_node('main', settings => "search_path = 'public, event_store'\nevent_store.disposable = on");
my $session = $node->session;

sub appends
{
	my ($count) = @_;
	return qq{SELECT append('a-' || n % 2 || '\@acme', 'Met', '{"name": "x"}') FROM generate_series(1, $count) n;};
}

my $APPEND = appends(4);
my $ARCHIVE = q{SELECT archive(categories => '{a}');};
my $TAGGED = q{SELECT append('a-1', 'Met', tags => '{t}');};
my $INDEX = q{SELECT create_index('names', 'data.name');};
my $PROJECT = q{SELECT create_projection('p', 'latest'); SELECT wait_for('p');};
my $RECEIVE = q{SELECT create_subscription('s'); SELECT ack(receipt) FROM receive('s', wait => '1 h') LIMIT 1;};
my $IS_LISTED = 'SELECT bool_and(position = head()) FROM position_lists';

# Each step is commands, or a reference to a query that is true once the workers have done their part.
my %features = (
	'nothing' => [],
	'locks' => [q{SELECT lock_stream('a-1'), append_batch('a-2', '[]', 0)}],
	'closed streams' => [ $APPEND, 'SELECT close_stream(stream) FROM streams' ],
	'a waiting timer' => [q{SELECT set_timer('a-1', 't', '2999-01-01', 'Met')}],
	'a fired timer' => [q{SELECT set_timer('a-1', 't', now(), 'Met'); SELECT settle()}],
	'tags' => [$TAGGED],
	'the list of types' => [ appends(300), \$IS_LISTED ],
	'an index' => [ $INDEX, $APPEND, \$IS_LISTED ],
	'a dropped index' => [ $INDEX, $APPEND, \$IS_LISTED, q{SELECT drop_index('names')} ],
	'lists that are built again' => [ appends(300), \$IS_LISTED, 'SELECT rebuild_indexes()' ],
	'tenants' => [ 'SELECT enable_tenants()', $APPEND ],
	'redaction' => [ $APPEND, q{SELECT redact(head(), '{data.name}')} ],
	'forgetting' => [ q{SELECT protect('Met', '{name}')}, $APPEND, q{SELECT forget('a-1@acme')} ],
	'seals' => [ $APPEND, 'SELECT seal()' ],
	'an unsealed category' => [ q{SELECT set_retention('a', '1 year', sealed => false)}, $APPEND, 'SELECT seal()', $RECEIVE ],
	'the archive' => [ $APPEND, $ARCHIVE ],
	'an archived list of types' => [ appends(300), \$IS_LISTED, $ARCHIVE ],
	'archived tags' => [ $TAGGED, $ARCHIVE ],
	'archived ids' =>
	  [ q{INSERT INTO events (stream, type, id, recorded_at) VALUES ('a-1', 'Met', gen_random_uuid(), '2020-01-01')}, $ARCHIVE ],
	'a projection' => [ $APPEND, $PROJECT ],
	'an inline projection' => [ q{SELECT create_projection('p', 'latest', mode => 'inline')}, $APPEND ],
	'a live projection' => [ q{SELECT create_projection('p', 'latest', mode => 'live')}, $APPEND ],
	'a rebuilt projection' => [ $APPEND, $PROJECT, q{SELECT rebuild('p'); SELECT wait_for('p')} ],
	'a cancelled rebuild' => [ $APPEND, $PROJECT, q{SELECT rebuild('p'), cancel_rebuild('p')} ],
	'a dropped projection' => [ $APPEND, $PROJECT, q{SELECT drop_projection('p')} ],
	'a subscription' => [ $APPEND, $RECEIVE ],
	'an import' => [ <<~'SQL' ]);
		CREATE TABLE messages AS SELECT 7::bigint AS global_position, 0::bigint AS position,
			timestamp '2020-01-01' AS time, 'a-1' AS stream_name, 'Met' AS type, jsonb '{}' AS data,
			NULL::jsonb AS metadata, gen_random_uuid() AS id;
		CALL import_message_db('messages')
		SQL

# Tags hold a stream against cuts.
my %removals = (
	'a deletion' => 'SELECT delete_stream(stream) FROM streams',
	'a cut' => 'SELECT truncate_stream(stream, max(version) + 1) FROM events WHERE tags IS NULL GROUP BY stream',
	'a reset' => 'SELECT reset_store()');

sub is_sound
{
	my ($name) = @_;

	return is($session->query(<<~'SQL'), '', $name);
		SELECT faults_of_copy() UNION ALL SELECT problem FROM bookkeeping_problems WHERE problem !~ 'not sealed'
		SQL
}

$session->query('SET client_min_messages = error');
for my $feature (sort keys %features)
{
	$session->query(<<~'SQL');
		DROP TABLE IF EXISTS p, messages;
		DROP EXTENSION event_store CASCADE;
		CREATE EXTENSION event_store;
		CREATE FUNCTION latest(s jsonb, e event) RETURNS jsonb RETURN e.data
		SQL
	ref ? $node->wait_for_query(${$_}, 't') : $session->query($_) for @{ $features{$feature} };
	is_sound($feature);

	for my $removal (sort keys %removals)
	{
		$session->query("BEGIN; $removals{$removal}");
		is_sound("$feature, after $removal");
		$session->query('ROLLBACK');
	}

	$session->query(q{SELECT set_retention('a', '1 ms', sealed => NOT EXISTS (TABLE unsealed_ranges))});
	$node->wait_for_query('SELECT count(*) FROM events WHERE tags IS NULL', 0);
	is_sound("$feature, after retention");
}

# Workers cannot see into a transaction, so each of these stays half done.
$session->query('DROP TABLE IF EXISTS p; DROP EXTENSION event_store CASCADE; CREATE EXTENSION event_store');
$session->query("$APPEND BEGIN; CREATE FUNCTION latest(s jsonb, e event) RETURNS jsonb RETURN e.data");
my $revision = 0;
for my $mode (qw(inline async inline live async))
{
	$session->query(sprintf q{SELECT create_projection('p', 'latest', mode => '%s', revision => %d)}, $mode, ++$revision);
	is_sound("while revision $revision, $mode, is being built");
}

done_testing();
