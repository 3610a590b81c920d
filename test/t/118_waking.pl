# A copy needs no manual step: before its first append it mends its counters, and refuses to go on
# if it is incomplete or still being restored.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils qw(append_to_file run_command);
use Test::More;

use EventStore::Test qw(start_node);

my $SETTINGS = "search_path = 'public, event_store'";
my $APPEND = q{SELECT append('new-1', 'Met')};
my $HUNDRED = q{INSERT INTO events (stream, type) SELECT 'new-1', 'Met' FROM generate_series(1, 100)};

my $folder = PostgreSQL::Test::Utils::tempdir();
my $node = start_node('main', settings => $SETTINGS);
local @ENV{qw(PGHOST PGPORT)} = ($node->host, $node->port);

# Returns what the program complained of.
sub errors_of { my (@command) = @_; return (run_command(\@command))[1] }

sub new_database
{
	my ($name) = @_;

	$node->query("DROP DATABASE IF EXISTS $name WITH (FORCE); CREATE DATABASE $name");
	return (dbname => $name);
}

# Appends a hundred events, which a reader with the cursor must get. Returns its new cursor.
sub misses_nothing
{
	my ($name, $server, $cursor, %database) = @_;

	is($server->query("$HUNDRED; SELECT count(*) FROM read_all($cursor)", %database), 100, "$name: a cursor misses nothing");
	return $server->query('SELECT head()', %database);
}

$node->query(<<~'SQL');
	CREATE FUNCTION tally(s jsonb, e event) RETURNS jsonb LANGUAGE sql
		RETURN jsonb_build_object('count', coalesce((s->>'count')::int, 0) + 1);
	SELECT create_projection('tallies', 'tally'), create_subscription('mailer');
	SELECT append('old-' || n % 3, 'Met', tags => '{a}') FROM generate_series(1, 9) n;
	SELECT archive(streams => '{old-0}'), wait_for('tallies'), seal()
	SQL
is(errors_of(qw(pg_dump --format=custom), "--file=$folder/dump", 'postgres'), '', 'a store is dumped');
is(errors_of(qw(pg_dump --inserts), "--file=$folder/inserts", 'postgres'), '', 'and as INSERT commands');
my @contents = split /\n/, (run_command([ qw(pg_restore --list), "$folder/dump" ]))[0];

# Restores the entries of the dump that the function accepts.
sub restore_part
{
	my ($database, $is_wanted) = @_;

	unlink "$folder/list";
	append_to_file("$folder/list", join "\n", grep { $is_wanted->() } @contents);
	return errors_of(qw(pg_restore --exit-on-error), "--dbname=$database", "--use-list=$folder/list", "$folder/dump");
}

# Files that are copied with no base backup, and started as they are.
my $cursor;
for my $stop (qw(fast immediate))
{
	$node->stop($stop);
	$node->backup_fs_cold($stop);
	$node->start;
	$cursor = misses_nothing('the original', $node, $node->query('SELECT head()'));

	for my $time (qw(first second))
	{
		my $copy = EventStore::Test::Node->new("${stop}_$time");

		$copy->init_from_backup($node, $stop);
		$copy->start;
		$cursor = misses_nothing("files after a $stop stop, started a $time time", $copy, $cursor);
		$copy->stop;
	}
}

for my $time (qw(first second))
{
	my %copy = new_database('copy');

	is(restore_part('copy', sub { 1 }), '', 'the dump restores');
	$cursor = misses_nothing("a dump, restored a $time time", $node, $cursor, %copy);
	$node->restart;
	$cursor = misses_nothing('and restarted', $node, $cursor, %copy);
}

# The same, where no worker has recorded that the copy is in use.
$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->restart;
for my $time (qw(third fourth))
{
	my %copy = new_database('copy');

	restore_part('copy', sub { 1 });
	$cursor = misses_nothing("without workers, restored a $time time", $node, $cursor, %copy);
	$node->restart;
	$cursor = misses_nothing('and restarted', $node, $cursor, %copy);
}
$node->append_conf('postgresql.conf', 'max_worker_processes = 8');
$node->restart;

# However often the server starts, positions keep to the clock.
is($node->query(<<~'SQL'), 't', 'a century of restarts leaves positions below 2^48');
	SELECT head() < 62500 * extract(epoch FROM now() - '2025-01-01 00:00Z') + 2 ^ 27
		AND 62500 * extract(epoch FROM interval '140 years') < 2 ^ 48
	SQL

is($node->query(<<~'SQL'), 't', 'lag that is estimated across the jumps leaves them out');
	SELECT FROM create_subscription('late');
	INSERT INTO events (stream, type) SELECT 'many-1', 'Met' FROM generate_series(1, 30000);
	SELECT FROM setval('position_counter', head() + 123456789);
	SELECT FROM append('many-1', 'Met');
	SELECT lag_events BETWEEN 29000 AND 32000 FROM subscriptions WHERE name = 'late'
	SQL

# Whichever comes second fails: the append, or the restore.
my %copy = new_database('copy');
restore_part('copy', sub { !/TABLE DATA|SEQUENCE SET/ });
$node->query($APPEND, %copy);
like(restore_part('copy', sub { /TABLE DATA event_store archived_runs/ }), qr/store that is in use/,
	'a restore fails after an append');
like(errors_of(qw(psql --no-psqlrc --quiet), "--file=$folder/inserts", 'copy'), qr/stored_events" into a store that is in use/,
	'even one that is made of INSERT commands');
is($node->query(q{SELECT string_agg(stream, ' ') FROM events}, %copy), 'new-1', 'and neither has added an event');

%copy = new_database('copy');
my $restorer = $node->session(%copy);
$restorer->query("\\i $folder/inserts");
is($node->sqlstate($_, %copy), '55006', "refused while a restore's session lasts: $_")
  for $APPEND, q{SELECT create_subscription('early')};
$restorer->quit;
is($node->sqlstate($APPEND, %copy), '00000', 'but not afterwards');

for my $table (qw(stored_events stored_streams stored_tags archived_runs archived_segments archive_summary
	archived_chunks position_lists consumers checkpoints projection_definitions))
{
	my $is_its_data = sub { /TABLE DATA event_store $table / };

	%copy = new_database('copy');
	restore_part('copy', sub { !$is_its_data->() });
	like($node->session(%copy)->run($APPEND)->{messages}, qr/55000: cannot write to an incomplete copy/,
		"no append while $table is missing");
	is(restore_part('copy', $is_its_data) . $node->sqlstate($APPEND, %copy), '00000', 'until it has come');
}

%copy = new_database('copy');
restore_part('copy', sub { !/SEQUENCE SET/ });
is($node->query(<<~"SQL", %copy), "1\n3|10", 'counters that were not copied are mended');
	$APPEND;
	SELECT FROM create_subscription('third');
	SELECT count(*), (SELECT count(*) FROM read_all()) FROM consumers
	SQL

# A cut leaves a row in archived_runs, though nothing has been archived.
$node->query(<<~'SQL', new_database('cut'));
	CREATE EXTENSION event_store;
	SELECT append('a-1', 'Met'), append('a-1', 'Met'), truncate_stream('a-1', 2)
	SQL
$node->query('CREATE DATABASE cut_copy TEMPLATE cut');
is($node->query(q{SELECT append('a-1', 'Met')}, dbname => 'cut_copy'), 3, 'a copy of a truncated store is whole');

# A reducer that the dump does not know keeps the extension from being dropped.
$node->query(q{CREATE FUNCTION later(s jsonb, e event) RETURNS jsonb LANGUAGE sql RETURN s}, %copy);
$cursor = $node->query('SELECT head()', %copy);
like(errors_of(qw(pg_restore --clean --dbname=copy), "$folder/dump"), qr/cannot drop extension/, 'a restore over a store fails');
is($node->query(q{SELECT last_value FROM position_counter}, %copy), 9, 'but has set the counters back');
is($node->query(q{SELECT FROM create_subscription('fourth'); SELECT count(*) FROM subscriptions}, %copy),
	3, 'a new consumer overwrites no other');
misses_nothing('appends go on', $node, $cursor, %copy);
is($node->query('SELECT count(*) FROM stored_tags', %copy), 6, 'and no row has been loaded twice');

is($node->sqlstate("ALTER SEQUENCE position_counter INCREMENT -1; $APPEND", %copy), '55000', 'a counter that falls is refused');

done_testing();
