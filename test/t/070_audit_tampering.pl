# A superuser edits, removes, inserts and reorders events, live and archived, and verify finds each.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node);

my $node = start_node('main', settings => 'event_store.max_workers = 0');
my $admin = $node->session;

# Ten streams take turns, so the event at position p is version (p + 9) / 10 of stream s-(p % 10).
$admin->query(<<~'SQL');
	SET search_path = event_store;
	SELECT count(append('s-' || p % 10, 'Put', jsonb_build_object('p', p), metadata => '{"by": "a"}',
		tags => '{t}')) FROM generate_series(1, 1000) p;
	SELECT append('gone-1', 'Put'), append('gone-1', 'Put');
	SELECT setval('position_counter', 1010), append('last-1', 'Put');
	SQL
my ($end, $digest) = split /[|]/, $admin->query('SELECT * FROM seal()');
my $with_digest = "verify($end, '$digest')";

my $unguard = join '', map { "ALTER TABLE $_ DISABLE TRIGGER append_only;" }
  qw(stored_events stored_streams stored_seals deleted_events removed_events archived_segments archived_runs
  archived_categories);
my $reseal = 'DELETE FROM stored_seals; SELECT FROM seal();';
my $archive = q{SELECT FROM archive('0', max_count => 600);};

# What a call of verify says after the change, which is then undone.
sub problems
{
	my ($change, $call) = @_;

	$admin->query("BEGIN; $unguard $change");
	my $found = $admin->query("SELECT concat_ws(' ', position, stream, problem) FROM $call");
	$admin->query('ROLLBACK');
	return $found;
}

sub edit
{
	my ($position, $assignment) = @_;
	return "UPDATE stored_events SET $assignment WHERE position = $position;";
}

is($end, 1011, 'the seal covers the whole log');
is(problems('', $with_digest), '', 'a sound store has no problems');
is(problems($archive, $with_digest), '', 'nor after archiving');
is(problems($reseal, $with_digest), '', 'nor once sealed anew');
is( problems(<<~'SQL', 'verify()'),
		SAVEPOINT s; SELECT FROM append('s-1', 'Put'); ROLLBACK TO s;
		SELECT FROM create_subscription('moved'); SELECT FROM seek('moved', 1012);
		SQL
	'', 'nor after a seek to a position that was drawn in vain');

my $second_block = '512 positions 257 to 512 do not match their seal';
for my $assignment (
	q{data = '{"p": 0}'}, q{data = '{"p": 300.0}'}, q{data = '{"p": "300"}'}, q{type = 'Got'},
	q{metadata = NULL}, q{metadata = '{"by": "b"}'}, q{tags = '{u}'}, q{tags = NULL},
	q{id = gen_random_uuid()}, q{recorded_at = recorded_at + '1 us'}, q{schema_version = 2},
	q{flags = 0})
{
	is(problems(edit(300, $assignment), 'verify()'), $second_block, "$assignment is found, once");
}

my $insert = <<~'SQL';
	INSERT INTO stored_events SELECT 1005, stream_key, 101, recorded_at, id, schema_version, flags,
		stream, type, data FROM stored_events WHERE position = 1000;
	SQL
my %changes = (
	'an edit' => edit(300, q{data = '{}'}),
	'a removed last event of a stream' => 'DELETE FROM stored_events WHERE position = 1000;',
	'a removed stream' => q{DELETE FROM stored_events WHERE stream = 'last-1';
		DELETE FROM stored_streams WHERE name = 'last-1';},
	'an insertion' => $insert,
	'a swap of two streams\' events' => edit(301, 'position = 0')
	  . edit(302, 'position = 301')
	  . edit(0, 'position = 302'));

# These leave the structure sound.
for my $name (sort keys %changes)
{
	for my $then ('', q{SELECT FROM archive('0');})
	{
		my $change = $changes{$name} . $then;
		my $title = $then ? "$name, archived" : $name;

		like(problems($change, 'verify()'), qr/\A\d+ positions .* their seal\z/, "$title fails a seal");
		is( problems("$change $reseal", $with_digest),
			"$end the log does not match the given digest",
			"$title fails the digest, whatever the seals");
	}
}
is(problems(edit(300, q{data = '{}'}), 'verify(256)'), '', 'a change beyond the bound is not seen');
is( problems(edit(1000, q{data = '{}'}) . q{SELECT FROM append('s-1', 'Put');
		SET LOCAL client_min_messages = error; SELECT FROM seal();}, 'verify()'),
	"$end positions 769 to $end do not match their seal",
	'sealing again does not cover a change up');
is(problems('DELETE FROM stored_seals WHERE position = 512;', $with_digest),
	'', 'a digest needs no seal');

my $deleted = '1001 gone-1 the stream was deleted at version 2';
my $delete = q{SELECT FROM delete_stream('gone-1');};
is(problems($delete, $with_digest), $deleted, 'a deleted stream is reported, and the digest holds');
is(problems(qq{SELECT FROM archive('0'); $delete $reseal}, $with_digest),
	$deleted, 'also out of the archive, and sealed anew');
is( problems($delete . <<~'SQL', $with_digest),
		UPDATE stored_streams SET key = 5000 WHERE name = 'gone-1';
		UPDATE removed_events SET stream_key = 5000;
		SQL
	'5000 gone-1 the stream was deleted at version 2',
	'and also if it is made to look younger than the digest');
like(problems(edit(1002, q{data = '{"a": 1}'}) . $delete . $reseal, $with_digest),
	qr/does not match the given digest/, 'deleting does not hide an earlier edit');
like(
	problems($delete . $reseal . <<~'SQL', $with_digest),
		INSERT INTO deleted_events SELECT 1000, stream_key, 3, stream, substr(content_digests, 33)
		FROM removed_events;
		DELETE FROM stored_events WHERE position = 1000;
		SQL
	qr/does not match the given digest/,
	'nor can another event be passed off as part of that stream');

# The structure is checked with no seal at all.
for my $case (
	[ 'DELETE FROM stored_events WHERE position = 300;', qr/\A310 s-0 version 30 is missing\z/ ],
	[   edit(300, 'position = 0') . edit(310, 'position = 300') . edit(0, 'position = 310'),
		qr/^310 s-0 version 30 comes after version 31\z/m
	],
	[ edit(300, q{stream = 's-1'}), qr/\A300 s-1 the event is filed under another stream\z/ ],
	[ q{DELETE FROM stored_streams WHERE name = 's-1';}, qr/\A1 s-1 the stream has events but no row\z/ ],
	[ 'DELETE FROM stored_events WHERE position = 1011;', qr/\A1011 last-1 all of .* are missing\z/ ],
	[   $delete . q{UPDATE stored_streams SET status = 'o';},
		qr/\A1001 gone-1 the event was removed, but its stream is not deleted$/m
	],
	[   $archive . 'DELETE FROM archived_segments WHERE first_position = 1;',
		qr/\Athe archive counts 600 events.*versions 1 to \d+ are missing/s
	],
	[   $archive . 'UPDATE archived_runs SET positions =
			(SELECT positions FROM archived_runs WHERE stream_key = 2) WHERE stream_key = 1;',
		qr/\A1 s-1 the stream's archived events are not those that it lists\z/
	],
	[ $archive . 'UPDATE archived_categories SET lane = 5;', qr/\A1 an archive segment .* reach$/m ],
	[   'CREATE TEMP TABLE copied AS SELECT * FROM stored_events WHERE position = 300;'
		  . $archive . 'INSERT INTO stored_events TABLE copied;',
		qr/\A300 s-0 the position is used twice$/m
	],
	[   $archive . 'UPDATE archived_segments SET body = set_byte(body, 50, 255 - get_byte(body, 50));',
		qr/\Athe log cannot be checked any further.*\n1 archive segment.*\n\d+ archive segment.* checksum/
	],
	[   q{CREATE FUNCTION public.keep(s jsonb, e event) RETURNS jsonb LANGUAGE sql RETURN s;
		  SET LOCAL search_path = public, event_store;
		  SELECT FROM create_projection('kept', reducer => 'keep');
		  UPDATE checkpoints SET position = 5000;},
		qr/\A5000 the checkpoint of "kept" lies beyond the log\z/
	])
{
	my ($change, $expected) = @{$case};

	like(problems("DELETE FROM stored_seals; $change", 'verify()'), $expected, "found: $expected");
}

is($admin->sqlstate("SELECT verify(digest => '$digest')"), '22023', 'a digest needs its position');
is($admin->sqlstate(q{SELECT verify(1, 'short')}), '22023', 'and its length');

done_testing();
