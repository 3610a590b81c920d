# The recipes of docs/files.md give exact round trips, and read files as other programs save them.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

use EventStore::Test qw(seed start_node);

my $seed = seed();
my $node = start_node('main');
my $folder = $node->basedir;
my (%export, %load);

for my $recipe (slurp_file('docs/files.md') =~ /^(\\copy .*)/mg)
{
	my ($direction, $file) = $recipe =~ /(TO|FROM) '([\w.]+)'/;
	($direction eq 'TO' ? \%export : \%load)->{$file} = $recipe =~ s{'\Q$file\E'}{'$folder/$file'}r;
}
is(join(' ', sort keys %export), 'cloud.jsonl events.csv events.jsonl', 'the manual has three exports');

$node->query(<<~'SQL' =~ s/SEED/$seed/r);
	SELECT setseed(1 / (1.0 + SEED));
	CREATE FUNCTION odd() RETURNS text LANGUAGE sql AS $$
		SELECT string_agg((ARRAY['\', '\\', '\n', '\N', '\.x', '"', '''', ',', ';', ' ', '{', 'NULL', 'é', '😀',
			E'\n', E'\r\n', E'\t', E'\x01', E'\x02', U&'\FEFF'])[1 + floor(random() * 20)], '') || 'x'
		FROM generate_series(1, 4) $$;
	INSERT INTO event_store.events (stream, type, data, metadata, recorded_at, schema_version, tags)
	SELECT CASE WHEN n % 2 = 1 THEN 's-' || n % 5 ELSE odd() END, odd(),
		(ARRAY[jsonb_build_object(odd(), odd(), 'n', 1.50, 'big', 1e40, 'none', NULL), '{}', '{"$value": [1]}',
			'{"$value": {}}', '{"$value": null}', '{"$null": true}', '{"$base64": "AP8="}', '{"$base64": null}',
			'{"$base64": 1}'])[1 + n % 9],
		(ARRAY[NULL, '{}', jsonb_build_object(odd(), odd(), 'none', NULL), '{"cloudevent": ["id", "source"]}',
			'{"cloudevent": {"id": "1", "source": "/s", "data": 1, "estags": "[]"}}'])[1 + n % 5],
		now() - random() * interval '30 years', 1 + n % 3,
		CASE n % 4 WHEN 0 THEN ARRAY[odd(), 'NULL'] WHEN 1 THEN '{}' END
	FROM generate_series(1, 400) n;
	SELECT event_store.archive(streams => '{s-1}');
	CREATE DATABASE target;
	SQL

my $EVENTS = q{SELECT to_jsonb(e) - 'position' FROM event_store.read_all() e};
my $target = $node->session(dbname => 'target');

sub empty_target
{
	return $target->query('DROP EXTENSION IF EXISTS event_store; CREATE EXTENSION event_store');
}

my $open = $node->session;
for my $file (sort keys %export)
{
	empty_target();
	$open->query(q{BEGIN; SELECT event_store.append('open-1', 'Opened')});
	$node->query(q{SELECT event_store.append('behind-1', 'Committed')});
	$node->query("SET timezone = 'Asia/Kathmandu';\n$export{$file}");
	$open->query('ROLLBACK');
	for my $time (qw(first second))
	{
		$target->query($load{$file});
		is_deeply([ split /\n/, $target->query($EVENTS) ], [ split /\n/, $node->query($EVENTS) ],
			"$file, loaded for the $time time");
	}
}

my $messages;
empty_target();

# Returns the events, or else the error's SQLSTATE and line. The next call undoes the load.
sub loaded
{
	my ($file, $content, $command) = @_;

	unlink "$folder/$file";
	append_to_file("$folder/$file", $content);
	$target->query('ROLLBACK; BEGIN');
	$messages = $target->run($command // $load{$file})->{messages};

	return join ' ', $messages =~ /ERROR:  (\w{5})/, $messages =~ /COPY \w+, (line \d+)/ if $messages =~ /ERROR/;
	return $target->query(q{SELECT stream, type, data, extract(epoch FROM recorded_at)::int FROM event_store.events});
}

my $BOM = "\xEF\xBB\xBF";
my $HEADER = "stream;type;data;recorded_at\r\n";
my $ROW = qq(a-1;A;"{""n"": 1}";1970-01-01 01:00:07+01\r\n);
my $LINE = '{"stream": "a-1", "type": "A", "data": {"n": 1}, "recorded_at": "1970-01-01T00:00:07Z"}';
my $CLOUD = '{"specversion": "1.0", "id": "1", "source": "a-1", "type": "A", "time": "1970-01-01T00:00:07Z"';
my $EVENT = 'a-1|A|{"n": 1}|7';

is(loaded('sheet.csv', $HEADER . $ROW =~ s/A/\xC4/r, $load{'sheet.csv'} =~ s/UTF8/WIN1252/r),
	$EVENT =~ s/A/Ä/r, 'a Windows code page');
for my $case (
	[ 'sheet.csv', "$BOM$ROW", $EVENT, 'a byte order mark and no header' ],
	[ 'sheet.csv', qq($BOM"Stream"; Type ;DATA;Recorded At\r\n;;;\r\n$ROW"";"";"";""\r\n), $EVENT, 'a typed header, empty rows' ],
	[ 'sheet.csv', "type;stream;data;recorded_at\r\n$ROW", '22P04 line 1', 'columns in another order' ],
	[ 'sheet.csv', "stream;event_type;;\r\n$ROW", '22P04 line 1', 'a header with a name of its own' ],
	[ 'sheet.csv', "$HEADER${ROW}a-1;B;;01/02/2024 10:00+01\r\n", '22007 line 3', 'a local date' ],
	[ 'sheet.csv', "$HEADER${ROW}a-1;B;;2024-02-01 10:00\r\n", '22007 line 3', 'a time without a zone' ],
	[ 'sheet.csv', "${HEADER}a-1; B;;\r\n", '22023 line 2', 'a space after a separator' ],
	[ 'sheet.csv', "${HEADER}a-1\xC2\xA0;B;;\r\n", '22023 line 2', 'a no-break space' ],
	[ 'sheet.csv', "$BOM$HEADER$BOM$HEADER$ROW", $EVENT, 'two files joined' ],
	[ 'sheet.csv', "$HEADER${ROW}a-1;B;;2204-01-31 10:00Z\r\n", '22023 line 3', 'a time in the future' ],
	[ 'events.jsonl', '{"stream": "a-1 ", "type": "A"}', '22023 line 1', 'a padded stream' ],
	[ 'events.jsonl', '{"stream": "a-1", "type": "\tA"}', '22023 line 1', 'a padded type' ],
	[ 'cloud.jsonl', qq($CLOUD, "subject": "", "data": {"n": 1}}), $EVENT, 'an empty subject' ],
	[ 'cloud.jsonl', qq($CLOUD, "data_base64": 1}), '22023 line 1', 'a number for bytes' ],
	[ 'sheet.csv', "$HEADER;B;;\r\n", '22004 line 2', 'no stream' ],
	[ 'events.jsonl', "$BOM$LINE\r\n\r\n \r\n", $EVENT, 'a byte order mark, blank lines' ],
	[ 'events.jsonl', qq($LINE\n{"stream": "a-1", "type": "A", "n": 1}), '22023 line 2', 'an unknown key' ],
	[ 'events.jsonl', qq($LINE\n{"stream": "a-1", "type": "A", "version": 3}), 'VE001 line 2', 'a hole' ],
	[ 'events.jsonl', '{"stream": 1, "type": "A"}', '22023 line 1', 'a number for a name' ],
	[ 'events.jsonl', "[$LINE]", '22023 line 1', 'an array' ],
	[ 'events.jsonl', substr($LINE, 0, 30), '22P02 line 1', 'a cut line' ],
	[ 'cloud.jsonl', qq(${BOM}[$CLOUD, "data": {"n": 1}}, $CLOUD, "data": {"n": 1}}]\r\n\r\n), $EVENT, 'a batch with a duplicate' ],
	[ 'cloud.jsonl', "$CLOUD}" =~ s/"id"/"key"/r, '22023 line 1', 'no id' ],
	[ 'cloud.jsonl', "$CLOUD}" =~ s/1[.]0/0.3/r, '22023 line 1', 'an old version' ],
	[ 'cloud.jsonl', qq($CLOUD, "data": 1, "data_base64": "AA=="}), '22023 line 1', 'two payloads' ])
{
	my ($file, $content, $expected, $what) = @{$case};
	is(loaded($file, $content), $expected, "$file: $what");
}

for my $time ('02:00:07 UTC+2', '01:00:07 GMT+0100', '05:30:07 utc +05:30', '00:00:07 GMT', '00:00:07.000z',
	'1:00:07 PM +13')
{
	is(loaded('sheet.csv', $ROW =~ s/01:00:07\+01/$time/r), $EVENT, "the time $time");
}
is(loaded('sheet.csv', $ROW =~ s/\+01/ $_/r), '22007 line 1', "the zone $_") for qw(Etc/GMT+2 EST+2 NZST UTC+5.5);

for my $case (
	[ 'sheet.csv', "$HEADER$ROW\r\n", qr/line is blank/ ],
	[ 'sheet.csv', $HEADER =~ tr/;/,/r, qr/DELIMITER ','/ ],
	[ 'sheet.csv', $HEADER =~ tr/;/\t/r, qr/DELIMITER e'\\t'/ ],
	[ 'sheet.csv', "Events, by day\r\n$HEADER", qr/has 1 cell, and the command expects 4.*titles/s ],
	[ 'sheet.csv', "Events;;;\r\n$HEADER", qr/may be a title/ ],
	[ 'sheet.csv', $ROW =~ s/\r/;\r/r, qr/has 5 cells/ ],
	[ 'sheet.csv', $HEADER =~ s/\r//r . $ROW, qr/End all lines in the same way/ ],
	[ 'sheet.csv', $ROW =~ s/A/\xC4/r, qr/ENCODING 'WIN1252'/ ],
	[ 'sheet.csv', "type;stream;;\r\n", qr/HINT:  List the columns after/ ],
	[ 'sheet.csv', "a-1; A; ; \r\n", qr/spaces around the file's delimiters/ ],
	[ 'sheet.csv', "\xFF\xFE" . $HEADER =~ s/(.)/$1\0/gsr, qr/cannot read UTF-16/ ],
	[ 'events.jsonl', "{\n}\n", qr/one line/ ])
{
	loaded(@{$case}[ 0, 1 ]);
	like($messages, $case->[2], "the error names the cause: $case->[2]");
}

# With only these two columns, any header is a valid event too.
for my $case (
	[ "aggregate,event\nlamp,Lit\n", '', '22P04 line 1' ],
	[ ",\nColumn1,Column2\nlamp,Lit\n", '', '22P04 line 2' ],
	[ "aggregate,event\nlamp,Lit\n", ', HEADER', 'lamp|Lit' ],
	[ "stream,type\nlamp,Lit\n", '', 'lamp|Lit' ],
	[ "lamp,Lit\n", ', HEADER false', 'lamp|Lit' ],
	[ "lamp-1,Lit\n", '', 'lamp-1|Lit' ])
{
	my ($content, $options, $expected) = @{$case};
	my $command = "\\copy event_store.csv_rows (stream, type) FROM '$folder/two.csv' (FORMAT csv$options)";

	is(loaded('two.csv', $content, $command) =~ s/[|][{].*//r, $expected, $content =~ tr/\n/ /r . $options);
}

my $ATTRIBUTES = q{SELECT event_store.to_cloud_event(e) - '{esid, esstream, estime, esversion, esschemaversion,
	esmetadata, eswrapped}'::text[] FROM event_store.events e};

sub as_jsonb
{
	my ($json) = @_;
	return $target->query("SELECT '$json'::jsonb");
}

for my $rest ('', ', "data": null', ', "data": "<a/>", "datacontenttype": "text/xml"',
	', "data": {"$value": 1}', ', "data": {"$base64": "AP8="}', ', "subject": "", "dataschema": null',
	', "time": "1970-01-01t05:30:07.123456789+05:30"',
	', "data_base64": "AP8=", "subject": "b-1", "traceparent": "00-ab", "retries": 3')
{
	my $event = $CLOUD =~ s/, "time".*/$rest}/r;

	loaded('cloud.jsonl', $event);
	is($target->query($ATTRIBUTES), as_jsonb($event), "a CloudEvent from elsewhere comes back$rest");
	loaded('cloud.jsonl', $target->query('SELECT event_store.to_cloud_event(e) FROM event_store.events e'));
	is($target->query($ATTRIBUTES), as_jsonb($event), 'and again from the next store');
}
is( $target->query(<<~'SQL'), "application/octet-stream\n2020-01-01T00:00:00+00:00", 'bytes, and an event of 0.1.0');
	SELECT event_store.to_cloud_event(event_store.make_event('a', 'A', '{"$base64": "AP8="}'))->>'datacontenttype';
	SELECT event_store.to_cloud_event(event_store.make_event('a', 'A', recorded_at => '2020-01-01 00:00Z',
		metadata => '{"cloudevent": {"id": "1", "source": "a"}}'))->>'time'
	SQL

my $UUID = '6f1c0b1e-52d4-4c1b-9a53-0c6c7e1f4a10';
my $SOURCES = "SELECT metadata->'cloudevent'->>'source', id = '$UUID' FROM event_store.export_events(types => '{A}')";

sub insert_from
{
	my ($source, $subject) = @_;
	return qq(INSERT INTO event_store.cloud_events VALUES
		('{"specversion": "1.0", "id": "$UUID", "source": "$source", "subject": "$subject", "type": "A"}'););
}

$target->query(q{ROLLBACK; SELECT event_store.append('first', 'Activates')});
$open = $node->session(dbname => 'target');
$open->query('BEGIN;' . insert_from('/a', 'x'));
$target->start(insert_from('/b', 'x'));
$node->wait_until_blocked($target);
$open->query('COMMIT');
is($target->finish->{sqlstate}, '00000', 'two sources use one UUID at once');
$target->query(insert_from('/c', 'y') . insert_from('/a', 'x') . insert_from('/b', 'x') . insert_from('/c', 'y'));
is($target->query($SOURCES), "/a|t\n/b|f\n/c|f", 'each source has one event');
$target->query(q{SELECT event_store.delete_stream('x');} . insert_from('/c', 'y'));
is($target->query($SOURCES), '/c|f', 'and a duplicate is known after the UUID has come free');

empty_target();
$target->query('CREATE ROLE loader; SET session_replication_role = replica');
is($target->sqlstate($load{$_}), '55000', "$_ is refused while triggers are off") for sort keys %export;
$target->query('RESET session_replication_role');
for my $level (qw(read write))
{
	$target->query("SELECT event_store.grant_access('loader', '$level'); SET ROLE loader");
	is($target->sqlstate(qq(INSERT INTO event_store.cloud_events VALUES ('$CLOUD}'))),
		$level eq 'read' ? '42501' : '00000', "loading at level $level");
	is($target->sqlstate('SELECT event_store.to_cloud_event(e) FROM event_store.events e'), '00000', 'exporting');
	$target->query('RESET ROLE');
}
is($target->query($ATTRIBUTES), as_jsonb("$CLOUD}"), "a writer's CloudEvent keeps its time");
is($target->query(q{SELECT recorded_at > '2020-01-01' FROM event_store.events}), 't', 'but is not backdated');
is( $target->query(<<~'SQL'), '2020-01-01T00:00:00+00:00|1', 'and so does an export that a writer loads');
	SET ROLE loader;
	INSERT INTO event_store.cloud_events SELECT event_store.to_cloud_event(
		event_store.make_event('b-1', 'A', metadata => '{"m": 1}', recorded_at => '2020-01-01 00:00Z'));
	SELECT event_store.to_cloud_event(e)->>'time', metadata->'m' FROM event_store.read_stream('b-1') e
	SQL

done_testing();
