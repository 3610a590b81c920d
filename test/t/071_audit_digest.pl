# The digest is what docs/audit.md says it is, whenever seals are made and wherever the store goes.
use strict;
use warnings FATAL => 'all';

use Digest::SHA qw(sha256);
use Test::More;

use EventStore::Test qw(seed start_node);

seed();
my $node = start_node('main', allows_streaming => 1);
my $admin = $node->session;

# Pairs of JSON and the bytes that stand for it.
my @documents = (
	[ '{}', '{}' ],
	[ '{"bb": 1.50, "c": [true, false, null]}', qq({"c\0[tfn]"bb\0#1.50\0}) ],
	[ '{"a": [1e70000, 2]}', qq({"a\0[#1) . '0' x 70_000 . qq(\0#2\0]}) ],    # is hashed in two parts
	[ '{"a": {"é": "x\\"y"}, "b": -1e2}', qq({"a\0{"é\0"x"y\0}"b\0#-100\0}) ]);

my ($model, $before, $block, $position, %version) = ("\0" x 32, '', -1, 0);

sub append_one
{
	my $stream = 's-' . int rand 5;
	my ($data, $metadata) = map { $documents[ rand @documents ] } 1, 2;
	my $extras = rand() < 0.5;
	my $id = sprintf '%032x', $position += rand() < 0.9 ? 1 + int rand 9 : 300;
	my $content = pack('H32 q> l> l>', $id, 1_500_000, 3, 7) . "Put\0$data->[1]"
	  . ($extras ? qq($metadata->[1]\["t\0"u\0]) : '--');

	($before, $block) = ($model, int(($position - 1) / 256)) if int(($position - 1) / 256) != $block;
	$before .= pack('q> q>', $position, ++$version{$stream}) . "$stream\0" . sha256($content);
	$model = sha256($before);

	my $rest = $extras ? "'$metadata->[0]', '{t,u}'" : 'NULL, NULL';
	return <<~"SQL";
		SELECT FROM setval('position_counter', $position, false);
		INSERT INTO events (stream, type, id, recorded_at, schema_version, data, metadata, tags)
		VALUES ('$stream', 'Put', '$id', '2000-01-01 00:00:01.5Z', 3, '$data->[0]', $rest);
		SQL
}

sub expected_seal
{
	return "$position|\\x" . unpack 'H*', $model;
}

$admin->query(q{SET search_path = event_store; SET client_encoding = 'UTF8'});
is($admin->query('SELECT * FROM seal()'), expected_seal(), 'an empty log has a digest of zeroes');

my @kept;
for my $round (1 .. 8)
{
	$admin->query(join '', map { append_one() } 0 .. rand 40);
	$admin->query(q{SELECT archive('0', max_count => 20)}) if rand() < 0.5;
	push @kept, expected_seal();
	is($admin->query('SELECT * FROM seal()'), $kept[-1], "the digest of round $round");
}
is( $admin->query('SELECT count(*) FROM stored_seals'),
	$admin->query('SELECT count(DISTINCT (position - 1) / 256) FROM events'),
	'a block keeps one seal');

# An open append holds a seal back.
my $open = $node->session;
$open->query(q{BEGIN; SELECT event_store.append('slow-1', 'Put')});
$admin->query(<<~'SQL');
	CREATE FUNCTION public.mark(d jsonb) RETURNS jsonb LANGUAGE sql RETURN d || '{"v": 2}';
	SELECT append('fast-1', 'Put');
	SQL
is($admin->query('SELECT * FROM seal()'), $kept[-1], 'a seal stops before an open append');
$open->query('COMMIT');

$admin->query(<<~'SQL');
	SELECT register_event_type('Joined', 1, '$.name.type() == "string"');
	SELECT register_event_type('Joined', 2, upcast => 'public.mark'), protect('Joined', '{name}');
	SELECT append('user-1', 'Joined', '{"name": "Gone Person"}'),
		append('user-2', 'Joined', '{"name": "Kept Person"}');
	SQL
$node->wait_for_query('SELECT max(position) = event_store.head() FROM event_store.stored_seals');
pass('a worker seals the log');
my $seals = $admin->query('SELECT xmin, * FROM stored_seals');
push @kept, $admin->query('SELECT * FROM seal()');
is($admin->query('SELECT xmin, * FROM stored_seals'), $seals, 'with nothing new, nothing is written');

$admin->query(q{SELECT forget('user-1'), archive('0'), delete_stream('slow-1')});

sub check_copy
{
	my ($session, $name) = @_;
	my $verify = join ' UNION ',
	  map { s/(\d+)[|](.*)/SELECT stream, problem FROM event_store.verify($1, '$2')/r } @kept;

	is($session->query($verify), 'slow-1|the stream was deleted at version 1', "$name: all digests hold");
	is($session->query('SELECT * FROM event_store.seal()'), $kept[-1], "$name: the seal is the same");
	is( $session->query(q{SELECT data FROM event_store.events WHERE type = 'Joined' ORDER BY position}),
		qq({"v": 2, "name": null}\n{"v": 2, "name": "Kept Person"}),
		"$name: values are put back and upcast");
	return;
}

check_copy($admin, 'after forgetting, archiving and deleting');

$node->backup('base');
my $standby = EventStore::Test::Node->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
$node->wait_for_catchup($standby);
check_copy($standby->session, 'on a standby');

# This session has read the store, and so cached its types, before they are restored.
my $dump = $node->basedir . '/dump';
$node->query('CREATE DATABASE restored');
my $restored = $node->session(dbname => 'restored');
$node->command_ok([ qw(pg_dump --format=custom), "--file=$dump", 'postgres' ], 'dump');
for my $section (qw(pre-data data post-data))
{
	$node->command_ok([ qw(pg_restore --dbname=restored), "--section=$section", $dump ], $section);
	$restored->query('SELECT FROM event_store.events');
}
check_copy($restored, 'restored');
is($restored->sqlstate(q{SELECT event_store.append('user-3', 'Joined')}), 'VE004', 'and validated');

my $progress = 'SELECT pid, last_position FROM event_store.verify_progress';
$open->query('BEGIN; LOCK event_store.stored_seals');
$admin->start('SELECT FROM verify()');
$node->wait_until_blocked($admin);
is($node->query($progress), $admin->pid . '|' . ($kept[-1] =~ s/[|].*//r), 'verify shows progress');
$node->query('SELECT pg_cancel_backend(' . $admin->pid . ')');
is($admin->finish->{sqlstate}, '57014', 'can be cancelled');
is($node->query($progress), '', 'and then shows none');

done_testing();
