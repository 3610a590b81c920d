# A dump that is restored into another encoding gives the same events, digests and partitions.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils qw(system_or_bail);
use Test::More;

use EventStore::Test qw(start_node);

my $node = start_node('main', settings => "search_path = 'public, event_store'");
my $EVENTS = q{SELECT position, stream, type, data->>U&'\00e9\00e9', data->'abc'->>0, metadata->>'by', tags FROM read_all()};

sub query_in
{
	my ($database, $sql) = @_;
	return $node->query("\\encoding UTF8\n$sql", dbname => $database);
}

sub create_database
{
	my ($name, $encoding) = @_;
	$node->query("CREATE DATABASE $name ENCODING '$encoding' TEMPLATE template0");
	return;
}

sub copy
{
	my ($from, $to, $encoding) = @_;
	my $dump = $node->basedir . "/$to.dump";

	create_database($to, $encoding);
	system_or_bail('pg_dump', '--format=custom', "--file=$dump", $node->connstr($from));
	system_or_bail('pg_restore', '--exit-on-error', '--dbname=' . $node->connstr($to), $dump);
	return;
}

# In LATIN1 the two-letter key sorts before "abc", and in UTF-8 after it.
create_database('latin', 'LATIN1');
query_in('latin', <<~'SQL');
	CREATE EXTENSION event_store;
	SELECT count(append(U&'caf\00e9-' || n % 20, U&'Gr\00fc\00dft',
		jsonb_build_object(U&'\00e9\00e9', U&'\00e5' || n, 'abc', jsonb_build_array(U&'\00f1', 1.50)),
		metadata => jsonb_build_object('by', U&'Zo\00eb'), tags => ARRAY[U&'\00e7']))
	FROM generate_series(1, 100) n;
	SELECT archive(max_count => 60, older_than => '0');
	CREATE TABLE kept AS SELECT * FROM seal();
	CREATE FUNCTION counted(s jsonb, e event) RETURNS jsonb LANGUAGE sql RETURN s;
	CREATE FUNCTION failing(e event) RETURNS void LANGUAGE plpgsql AS 'BEGIN RAISE ''no''; END';
	SELECT create_projection('parked', handler => 'failing', partitions => 4);
	SELECT catch_up('parked')
	SQL
copy('latin', 'unicode', 'UTF8');
is(query_in('unicode', $EVENTS), query_in('latin', $EVENTS), 'archived events read as they did');
is(query_in('unicode', q{SELECT count(*) FROM read_stream(U&'caf\00e9-1')}), 5, 'by stream too');
is(query_in('unicode', 'SELECT count(*) FROM kept, verify(kept.position, kept.digest)'), 0, 'the digest holds');
is( query_in('unicode', <<~'SQL') =~ s/\A.*\n//sr, '0|0', 'keys stay in their partitions');
	CREATE OR REPLACE FUNCTION failing(e event) RETURNS void LANGUAGE plpgsql AS 'BEGIN END';
	SELECT retry('parked'), catch_up('parked');
	SELECT count(*), (SELECT count(*) FROM dead_letters) FROM parked_keys
	SQL

query_in('unicode', <<~'SQL');
	SELECT append(U&'caf\00e9-1', 'Paid', jsonb_build_object('sign', U&'\20ac'));
	SELECT archive('0');
	INSERT INTO kept SELECT * FROM seal()
	SQL
is(query_in('unicode', 'SELECT count(*) FROM kept, verify(kept.position, kept.digest)'),
	0, 'new events may have characters that the first encoding lacks');

copy('unicode', 'narrow', 'LATIN1');
is(query_in('narrow', 'SELECT count(*) FROM read_all(through => 100)'), 100, 'whatever converts can be read');
is($node->sqlstate('SELECT count(*) FROM read_all()', dbname => 'narrow'), '22P05', 'and what does not is named');

create_database('ascii', 'SQL_ASCII');
query_in('ascii', q{CREATE EXTENSION event_store; SELECT append('a-1', 'Met', '{"n": "x"}'); SELECT archive('0')});
copy('ascii', 'from_ascii', 'UTF8');
is(query_in('from_ascii', 'SELECT data FROM read_all()'), '{"n": "x"}', 'a store without an encoding gets one');

done_testing();
