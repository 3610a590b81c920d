# What 0.1.0 archived is read as it is, and a worker then makes it smaller.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node);

plan skip_all => 'git history lacks 0.1.0' if !$ENV{FIRST_RELEASE_INSTALL};

my $old = start_node('old', install_path => $ENV{FIRST_RELEASE_INSTALL}, settings => q{search_path = 'event_store'});
$old->query(<<~'SQL');
	INSERT INTO events (stream, type, id, tags)
	SELECT 'small-' || n % 100, 'T' || n % 3, md5(n::text)::uuid, ARRAY['tag:' || n % 500] FROM generate_series(1, 5000) n;
	INSERT INTO events (stream, type, data)
	SELECT 'large-' || n % 10, 'Sent',
		jsonb_build_object('n', n, 'text', (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 200) i))
	FROM generate_series(1, 300) n;
	SELECT archive('0');
	SELECT append('small-1', 'T0', tags => '{tag:1}');
	SQL
$old->wait_for_query('SELECT EXISTS (TABLE type_blocks)');
$old->stop;
$old->backup_fs_cold('files');

my $node = EventStore::Test::Node->new('updated');
$node->init_from_backup($old, 'files');
$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->start;
$node->query('ALTER EXTENSION event_store UPDATE');

# Each call deletes a stream, and archives one more event with tag:1.
sub check_answers
{
	my ($state, $tagged, $doomed) = @_;
	my $session = $node->session;

	is($session->query(q{SELECT count(*) FROM read_tagged('[{"tags": ["tag:1"]}]')}), $tagged, "$state: tags are found");
	is($session->query(q{SELECT position FROM events WHERE id = md5('77')::uuid}), 77, "$state: and ids");
	is($session->sqlstate(q{SELECT append('new-1', 'Made', id => md5('77')::uuid)}), 'VE002', "$state: which stay taken");
	$session->query("SELECT delete_stream('small-$doomed')");
	is($session->sqlstate("SELECT append('new-1', 'Made', id => md5('$doomed')::uuid)"), '00000',
		"$state: until their stream is deleted");
	$session->query(q{SELECT append('new-2', 'Made', tags => '{tag:1}'); SELECT archive(categories => '{new}')});
	return;
}

my $LARGE = q{SELECT count(*), sum(length(body)) FROM archived_segments WHERE lane = 1};
my $DIGEST = q{SELECT md5(string_agg(e::text, '' ORDER BY position)) FROM events e};

check_answers('as 0.1.0 left it', 11, 5);
my $digest = $node->query($DIGEST);
my ($segments, $bytes) = split /[|]/, $node->query($LARGE);

$node->append_conf('postgresql.conf', 'max_worker_processes = 8');
$node->restart;
$node->wait_for_query(
	'SELECT (SELECT count(*) FROM archived_ids), (SELECT count(*) FROM stored_tags), (SELECT count(*) FROM type_blocks)',
	'0|1|0');
is($node->query($DIGEST), $digest, 'repacking changes no event');
my ($new_segments, $new_bytes) = split /[|]/, $node->query($LARGE);
ok($new_segments * 10 < $segments && $new_bytes * 5 < $bytes, 'large events share segments')
  or diag("$segments segments of $bytes bytes became $new_segments of $new_bytes");
check_answers('repacked', 12, 6);

done_testing();
