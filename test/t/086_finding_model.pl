# Whatever is indexed, archived, erased, upcast or uncommitted, a narrowed query of the events view
# gives what a filter of all events gives: now, under an old snapshot, and on a standby.
use strict;
use warnings FATAL => 'all';

use List::Util qw(shuffle);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

use EventStore::Test qw(seed start_node);

my $ROUNDS = $ENV{ROUNDS} // 1;
my $QUERIES = 12;

seed();
my $node = start_node('main', allows_streaming => 1,
	settings => "jit = off\nsearch_path = 'public, event_store'\nhot_standby_feedback = on\nmax_standby_streaming_delay = -1");
$node->backup('base');
my $standby = EventStore::Test::Node->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;

my ($main, $open, $old) = map { $node->session } 1 .. 3;
my $replica = $standby->session;
$main->query("\\encoding UTF8\n" . slurp_file('test/t/086_finding_model.sql'));
$node->wait_for_catchup($standby);
$_->query('SELECT setseed(' . rand() . ')') for $main, $open, $old, $replica;

my $answered = 0;

sub check
{
	my ($session, $name) = @_;
	my ($count, $wrong) = split /[|]/, $session->query("SELECT * FROM check_queries(some_queries($QUERIES))"), 2;

	$answered += $count;
	return is($wrong, '', $name);
}

sub wait_for_indexes
{
	return $node->wait_for_query('SELECT bool_and(position >= head()) FROM indexes');
}

my $number = 0;
my %STEPS = (
	'appending' => sub { $main->query('SELECT append_some(' . int(rand 900) . ')'); wait_for_indexes() },
	'importing' => sub { $main->query(q{SELECT import_some(400, 'i} . ++$number . q{')}) },
	'an undone append' => sub { $main->query('BEGIN; SELECT append_some(200); ROLLBACK') },
	'archiving a category' => sub { $main->query(q{SELECT archive(categories => ARRAY[some_category(), 'b'])}) },
	'archiving the oldest' => sub { $main->query(q{SELECT archive('0', max_count => 200 + below(1500))}) },
	'deleting streams' => sub {
		$main->query(q{SELECT append_some(100, 'd} . ++$number . q{')});
		wait_for_indexes();
		$main->query(q{SELECT archive(categories => '{a}', max_count => below(2) * 10000)});
		$main->query(qq{SELECT delete_stream(stream) FROM streams WHERE stream LIKE '%d$number'});
	},
	'forgetting' => sub { $main->query(q{SELECT forget('person' || below(10))}) },
	'a new upcaster' => sub {
		$main->query(q{SELECT register_event_type(t), register_event_type(t, 2, upcast => 'move_old')
			FROM pick('T1', 'T2', 'Rare1') t});
	},
	'a new index' => sub {
		$main->query(<<~'SQL');
			SELECT drop_index('nested', true);
			SELECT create_index('nested', 'data.in.k', types => pick('{T0,T1,T3}', NULL)::text[]);
			SELECT create_index('element', 'data.in.-1');
			SQL
	},
	'vacuum' => sub { $main->query('VACUUM stored_events, stored_tags, list_chunks, archived_chunks') },
	'an open append' => sub {
		$open->query(q{BEGIN; SELECT append_some(50, 'o} . ++$number . q{')});
		$main->query('SELECT append_some(300)');
		check($open, 'within an open append');
		check($main, 'beside an open append');
		$open->query(rand() < 0.5 ? 'COMMIT' : 'ROLLBACK');
	});

# Some events have their value of k outside the log, from when it was protected.
$main->query(<<~'SQL');
	SELECT protect('T3', '{k}', 'who');
	SELECT append_some(500), import_some(400, 'i');
	SELECT unprotect('T3', '{k}');
	SELECT create_index('k', 'data.k'), create_index('m', 'metadata.m', categories => '{a,b}');
	SQL
check($main, 'as the indexes are created');

# Enough blocks for a merge.
for (1 .. 8)
{
	$main->query('SELECT append_some(100)');
	wait_for_indexes();
}

for my $step (map { shuffle(sort keys %STEPS) } 1 .. $ROUNDS)
{
	$old->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM streams');
	$STEPS{$step}->();
	check($main, "after $step");
	check($old, "with a snapshot from before $step");
	$old->query('COMMIT');
	check($replica, "on a standby, after $step");
}
cmp_ok($answered, '>', 10 * $QUERIES, 'many of the queries had rows');

$main->query(q{SELECT delete_stream(stream) FROM streams});
is($main->query('SELECT (SELECT count(*) FROM list_chunks), (SELECT count(*) FROM archived_chunks)'),
	'0|0', 'once every stream is deleted, no list has an entry left');

done_testing();
