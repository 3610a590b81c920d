# Loading files and importing, against appending the same events in batches.
use strict;
use warnings FATAL => 'all';

use File::Temp ();

use Bench qw(compare expect seconds_taken);
use Bench::Database;
use Bench::Workload qw(append_rate history);

my $LINES = q{(FORMAT csv, QUOTE e'\x01', DELIMITER e'\x02')};

# The file takes turns among 1,000 streams, so no two rows in a row have the same.
sub load_rate
{
	my ($columns, $view, $options) = @_;
	my $database = Bench::Database->new('event_store');
	my $session = $database->session;
	my ($file, $count) = (File::Temp->new, 200_000);
	my $rows = history(1000, 0, $count) =~ tr/\n/ /r;

	$session->query("\\copy (SELECT $columns FROM ($rows) h) TO '$file' $options");
	my $seconds = seconds_taken(sub { $session->query("\\copy event_store.$view FROM '$file' $options") });
	expect('events stored', $database->event_count, $count);
	return $count / $seconds;
}

sub batch_rate
{
	my ($store) = @_;
	return append_rate(Bench::Database->new($store), batch_size => 100, appends_per_stream => 10);
}

my $COLUMNS = 'stream, type, data';

compare('Load events',
	unit => 'events/s',
	contenders => [
		'batches of 100' => sub { batch_rate('event_store') },
		'events' => sub { load_rate($COLUMNS, "events ($COLUMNS)", '') },
		'csv_rows' => sub { load_rate($COLUMNS, "csv_rows ($COLUMNS)", '(FORMAT csv)') },
		'json_lines' => sub { load_rate(q{to_jsonb(h) - 'version'}, 'json_lines', $LINES) },
	],
	targets => [ map { +{ of => $_, to => 'batches of 100', at_least => 1 } } qw(events csv_rows json_lines) ]);

sub import_rate
{
	my $database = Bench::Database->new('event_store');
	my $count = 200_000;

	$database->query(<<~"SQL");
		CREATE TABLE messages AS
		SELECT row_number() OVER () AS global_position, version::bigint AS position, localtimestamp AS time,
		       stream AS stream_name, type, data, NULL::jsonb AS metadata, gen_random_uuid() AS id
		FROM (${\ history(1000, 0, $count)}) e
		SQL
	my $seconds = seconds_taken(sub { $database->query(q{CALL event_store.import_message_db('messages')}) });
	expect('events stored', $database->event_count, $count);
	return $count / $seconds;
}

sub cloud_rate
{
	my ($id) = @_;

	return load_rate("jsonb_build_object('specversion', '1.0', 'id', $id, 'source', stream, 'type', type, 'data', data)",
		'cloud_events', $LINES);
}

compare('Load events with ids',
	unit => 'events/s',
	contenders => [
		'batches of 100' => sub { batch_rate('event_store, given ids') },
		'events' => sub { load_rate("$COLUMNS, version + 1, gen_random_uuid()", "events ($COLUMNS, version, id)", '') },
		'import_message_db' => \&import_rate,
		'cloud_events, numbered' => sub { cloud_rate('version::text') },
		'cloud_events, with UUIDs' => sub { cloud_rate('gen_random_uuid()') },
	],
	targets => [
		{ of => 'events', to => 'batches of 100', at_least => 1 },
		{ of => 'import_message_db', to => 'events', at_least => 0.8 },
		map { +{ of => "cloud_events, $_", to => 'events', at_least => 0.5 } } 'numbered', 'with UUIDs'
	]);
