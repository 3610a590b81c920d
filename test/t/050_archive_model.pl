# Two stores get the same random calls, and one of them also archives. Every answer must be the same.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node seed);

my $STEPS = $ENV{STEPS} // 1500;

# More categories than the archive has lanes, and most events in a few, so that segments fill up.
my @CATEGORIES = (('a') x 30, ('b') x 10, map { "c$_" } 1 .. 18);

seed();
my $node = start_node('main', settings => "autovacuum = off\nsearch_path = 'event_store, public'");
my @DATABASES = qw(plain archived);

# The two stores generate ids and read the clock for themselves, so a digest leaves those out. Table
# "written" has them, to show that the archive keeps them too.
for my $dbname (@DATABASES)
{
	$node->query("CREATE DATABASE $dbname");
	$node->query(<<~'SQL', dbname => $dbname);
		CREATE EXTENSION event_store;
		CREATE TABLE public.written OF event;
		CREATE FUNCTION public.digest(e event) RETURNS text LANGUAGE sql RETURN
			concat_ws(':', e.position, e.stream, e.version, left(md5(ROW(e.type, e.data, e.metadata,
				e.schema_version, e.tags, CASE WHEN e.id::text LIKE '________-0000%-0000-%' THEN e.id END,
				least(e.recorded_at, '2021-01-01'))::text), 6));
		SQL
}

my (%current, %old);
my ($id_count, $moved, $mismatches, %outcomes, @retries) = (0, 0, 0);
my $old_is_open = 0;

sub pick { my @choices = @_; return $choices[ rand @choices ] }
sub number { my ($limit) = @_; return int rand $limit }
sub maybe { my ($value) = @_; return rand() < 0.5 ? 'NULL' : $value }
sub stream { return q{'} . pick(@CATEGORIES) . '-' . number(4) . q{'} }
sub categories { return "'{" . join(',', map { pick(@CATEGORIES) } 0 .. number(3)) . "}'" }
sub types { return "'{T" . number(3) . ',T' . number(3) . "}'" }
sub tag_query { return "'[{" . pick('"tags":["t', '"types":["T') . number(3) . qq{"]\}]'} }
sub time_in_2020 { return "timestamptz '2020-01-01' + interval '" . number(360) . " days'" }
sub id { my ($n) = @_; return sprintf '%08x-0000-4000-0000-000000000000', $n }

my $head = 1;
my $jump = 0;
sub position { return $jump + number($head - $jump + 5) if rand() < 0.7; return number(3000) }

sub connect_all
{
	%current = map { $_ => $node->session(dbname => $_) } @DATABASES;
	%old = map { $_ => $node->session(dbname => $_) } @DATABASES;
	$old_is_open = 0;
	return;
}

sub on_both
{
	my ($sessions, $sql) = @_;

	$sessions->{$_}->start($sql) for @DATABASES;
	my ($plain, $archived) = map { $sessions->{$_}->finish } @DATABASES;

	$outcomes{ $plain->{sqlstate} }++;
	if (grep { $plain->{$_} ne $archived->{$_} } qw(sqlstate output))
	{
		$mismatches++;
		is_deeply($archived, $plain, $sql);
	}
	return $plain;
}

sub event_json
{
	my ($with_id) = @_;
	my $text = rand() < 0.01 ? join('', map { number(1e9) } 1 .. 5000) : 'x' x number(40);

	return '{' . join(',',
		'"type":"T' . number(3) . '"',
		'"data":{"n":' . number(1000) . qq{,"s":"$text"\}},
		$with_id ? '"id":"' . id(rand() < 0.005 ? number($id_count) : $id_count++) . '"' : (),
		rand() < 0.2 ? '"metadata":{"by":' . number(5) . '}' : (),
		rand() < 0.2 ? '"tags":["t' . number(5) . '"]' : (),
		rand() < 0.1 ? '"schema_version":' . (1 + number(3)) : ()) . '}';
}

sub append_sql
{
	my $with_ids = rand() < 0.4;
	my $events = join ',', map { event_json($with_ids) } 0 .. number(pick(2, 10, 10, 150));
	my $stream = stream();
	my $expected = pick('NULL', 'NULL', "stream_version($stream)", number(3));
	my $sql = "SELECT append_batch($stream, '[$events]', $expected)";

	push @retries, $sql if $with_ids;
	return $sql;
}

sub write_sql
{
	my $choice = rand;
	my $stream = stream();

	return append_sql() if $choice < 0.5 || !@retries;
	return pick(@retries) if $choice < 0.6;
	return "SELECT append($stream, 'T0', id => '" . id(number($id_count)) . "')" if $choice < 0.64;
	return "SELECT version FROM append_streams(jsonb_build_array(jsonb_build_object("
	  . "'stream', $stream, 'expected_version', stream_version($stream), 'events', '[]'::jsonb)))"
	  if $choice < 0.7;
	return "SELECT append_if(jsonb_build_array(jsonb_build_object('stream', $stream, 'type', 'T0')), "
	  . tag_query() . ', ' . position() . ')'
	  if $choice < 0.75;
	return "SELECT save_snapshot($stream, " . number(30) . ", '{\"n\": " . number(99) . "}')"
	  if $choice < 0.83;
	return 'INSERT INTO events (stream, type, recorded_at) VALUES '
	  . join(',', map { '(' . stream() . ", 'T1', " . time_in_2020() . ')' } 0 .. number(20));
}

sub view_source
{
	my @conditions = (
		'stream = ' . stream(),
		'stream IN (' . stream() . ', ' . stream() . ')',
		'position ' . pick(qw(< <= = >= >)) . ' ' . position(),
		'position IN (' . join(',', map { position() } 1 .. 5) . ')',
		number(40) . ' ' . pick(qw(< <= = >= >)) . ' version',
		'category(stream) = ANY (' . categories() . ')',
		"type = 'T" . number(3) . q{'});

	return '(SELECT (e::event).* FROM events e WHERE '
	  . join(' AND ', map { pick(@conditions) } 0 .. number(3))
	  . ' ORDER BY position ' . pick(qw(ASC DESC)) . ' LIMIT 300)';
}

sub read_sql
{
	my $backward = pick(qw(true false));
	my @sources = (
		sub {
			'read_stream(' . join(',', stream(), maybe(number(50)), maybe(number(400)), maybe(number(50)),
				$backward, maybe(types()), pick('NULL', 'NULL', time_in_2020())) . ')';
		},
		sub {
			'read_all(' . join(',', pick(0, position()), number(400), maybe(categories()), maybe(types()),
				maybe(position()), $backward) . ')';
		},
		sub { 'load(' . stream() . ')' },
		sub { 'read_tagged(' . tag_query() . ', ' . position() . ", 30, $backward)" },
		\&view_source,
		\&view_source);

	return 'SELECT head(), position_at(' . time_in_2020() . '), stream_version(' . stream() . ')'
	  if rand() < 0.1;
	return 'SELECT stream, version, status FROM streams ORDER BY 1' if rand() < 0.03;
	return 'SELECT digest(e) FROM ' . pick(@sources)->() . ' e';
}

# Table "written" is told of a redaction, and has the event as it was until then.
sub remove_sql
{
	my $stream = stream();

	return "SELECT truncate_stream($stream, (SELECT least(first_version + " . number(8)
	  . ", version + 1) FROM streams WHERE stream = $stream))"
	  if rand() < 0.6;
	note_live_events();
	my $chosen = "(SELECT position FROM read_stream($stream) WHERE data ? 'n' OFFSET " . number(20) . ' LIMIT 1)';
	return qq{UPDATE written SET data = data || '{"n": null}' WHERE position = $chosen;
		SELECT redact(position, '{data.n}') FROM $chosen e WHERE position IS NOT NULL};
}

sub archive_sql
{
	my @filters = (
		"older_than => '0'",
		'older_than => now() - (' . time_in_2020() . ')',
		'categories => ' . categories(),
		'streams => ARRAY[' . join(',', map { stream() } 0 .. number(3)) . ']');
	my %chosen = map { (split / /)[0] => $_ } map { pick(@filters) } 0 .. number(2);

	return 'SELECT archive(' . join(', ', sort values %chosen) . ', max_count => ' . maybe(number(200)) . ')';
}

sub note_live_events
{
	$current{archived}->query(<<~'SQL');
		INSERT INTO written
		SELECT position, stream, version, type, data, metadata, id, recorded_at, schema_version, tags
		FROM stored_events WHERE position > (SELECT coalesce(max(position), 0) FROM written)
		SQL
	return;
}

# Sometimes the archiver stays open across a write and a read, and may then roll back or crash.
sub archive
{
	note_live_events();
	if (rand() < 0.8)
	{
		my $level = pick('READ COMMITTED', 'REPEATABLE READ');
		$moved += $current{archived}->query("BEGIN ISOLATION LEVEL $level; " . archive_sql() . '; COMMIT');
		return;
	}
	my $archiver = $node->session(dbname => 'archived');

	$archiver->query('BEGIN; ' . archive_sql());
	on_both(\%current, 'SELECT append(' . stream() . q{, 'T2')});
	on_both(\%current, read_sql());
	$archiver->query(pick(qw(COMMIT ROLLBACK)));
	return;
}

# Each store skips some positions after a crash, so they are brought back into step.
sub crash
{
	my $archiver = $node->session(dbname => 'archived');

	$archiver->query(q{BEGIN; SELECT archive('0')});
	on_both(\%current, q{SELECT append('crash-1', 'T0')});
	$node->stop('immediate');
	$node->start;
	connect_all();
	$head = $jump = int(($jump || 2**47) + 2**34);
	on_both(\%current, qq{BEGIN; SELECT append('crash-1', 'T0'); ROLLBACK; SELECT setval('position_counter', $jump)});
	return;
}

# An old snapshot reads for a while, and ends with a write.
sub use_old_snapshot
{
	if (!$old_is_open)
	{
		on_both(\%old, 'BEGIN ISOLATION LEVEL ' . pick('REPEATABLE READ', 'SERIALIZABLE') . '; SELECT 1');
		$old_is_open = 1;
	}
	elsif (rand() < 0.7)
	{
		$old_is_open = on_both(\%old, read_sql())->{sqlstate} eq '00000';
		on_both(\%old, 'ROLLBACK') if !$old_is_open;
	}
	else
	{
		on_both(\%old, write_sql() . '; ' . read_sql() . '; COMMIT');
		$old_is_open = 0;
	}
	return;
}

connect_all();
for my $step (1 .. $STEPS)
{
	my $choice = rand;

	last if $mismatches > 3;
	if ($step % 600 == 0) { crash() }
	elsif ($choice < 0.3) { on_both(\%current, write_sql()) }
	elsif ($choice < 0.6) { on_both(\%current, read_sql()) }
	elsif ($choice < 0.64) { on_both(\%current, remove_sql()) }
	elsif ($choice < 0.8) { use_old_snapshot() }
	elsif ($choice < 0.95) { archive() }
	elsif ($choice < 0.953) { on_both(\%current, 'SELECT close_stream(' . stream() . ')') }
	elsif ($choice < 0.957) { on_both(\%current, 'SELECT delete_stream(' . stream() . ')') }
	elsif ($choice < 0.965) { $current{archived}->query('VACUUM stored_events, archived_segments, archived_runs') }
	else { $head = on_both(\%current, "SELECT greatest(head(), $jump)")->{output} }
}

note_live_events();
$current{archived}->query(q{SELECT archive('0')});
on_both(\%current, 'SELECT digest(e) FROM read_all() e');
is($mismatches, 0, 'both stores gave the same answers');

is( $current{archived}->query(<<~'SQL'), '0|0|t', 'archived events are exactly the rows that were written');
	WITH kept AS (SELECT w.* FROM written w JOIN streams s USING (stream) WHERE w.version >= first_version)
	SELECT (SELECT count(*) FROM (TABLE kept EXCEPT ALL TABLE events) d),
	       (SELECT count(*) FROM (TABLE events EXCEPT ALL TABLE kept) d),
	       (SELECT count(*) FROM kept) = (SELECT archived_events FROM storage)
	SQL
is( $current{archived}->query(<<~'SQL'), '0', 'no two segments of a lane overlap');
	SELECT count(*) FROM (
		SELECT first_position <= lag(last_position) OVER (PARTITION BY lane ORDER BY last_position) AS bad
		FROM archived_segments) s
	WHERE bad
	SQL

note(join ', ', "$moved moved", map { "$_: $outcomes{$_}" } sort keys %outcomes);
cmp_ok($moved, '>', $STEPS, 'many events were archived on the way');
ok($outcomes{$_}, "some calls ended with $_") for qw(VE001 VE002);
is_deeply([ grep { !/^(?:00000|VE00[12359]|40001|22004|22023|42704|55000)$/ } keys %outcomes ], [], 'no other errors');

done_testing();
