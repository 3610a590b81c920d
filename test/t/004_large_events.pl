# What is accepted can be read back, in memory that does not grow with the number of events.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node);

my $node = start_node('main', settings => q{search_path = 'event_store, public'});
my $session = $node->session;

# As jsonb, such an object takes 17 bytes more than its string. Digests hardly compress.
$session->query(<<~'SQL');
	CREATE FUNCTION public.payload(bytes int) RETURNS jsonb IMMUTABLE
	RETURN (SELECT jsonb_build_object('x', left(string_agg(md5(n::text), ''), bytes - 17))
		FROM generate_series(0, bytes / 32) n)
	SQL

my $limit = 16 * 1024 * 1024;
for my $bytes (9 * 1024, 1024 * 1024, $limit)
{
	is( $session->query(<<~"SQL"), "1\n2\nt|t", "$bytes bytes are stored and read back");
		CREATE TEMP TABLE sent_$bytes AS SELECT payload($bytes) AS body;
		SELECT append('s$bytes', 'T', body) FROM sent_$bytes;
		SELECT append_batch('s$bytes', jsonb_build_array(jsonb_build_object('type', 'T', 'data', body)))
		FROM sent_$bytes;
		SELECT (SELECT bool_and(data = body) FROM read_stream('s$bytes')),
			(SELECT bool_and(data = body) FROM read_all(categories => '{s$bytes}')) FROM sent_$bytes
		SQL
}
is($session->sqlstate("SELECT append('over', 'T', jsonb_build_object('x', repeat('x', $limit - 16)))"),
	'54000', 'one byte more is refused');
is($session->query(q{SELECT stream_version('over')}), 0, 'and not stored');

SKIP:
{
	skip 'peak memory is read from /proc', 4 if !-e '/proc/self/status';

	my $bulk = $node->session;
	my $peak = q{SELECT substring(pg_read_file('/proc/self/status') FROM 'VmPeak:\s*(\d+)')};
	$bulk->query(q{SELECT append('run', 'T'); SELECT read_all(head())});
	my $before_kb = $bulk->query($peak);
	is( $bulk->query(<<~'SQL'), 300_000_000, 'a run of 300 MB is written and read');
		INSERT INTO events (stream, type, data)
		SELECT 'run', 'T', jsonb_build_object('x', repeat('x', 1000000), 'n', n) FROM generate_series(1, 300) n;
		SELECT sum(octet_length(data->>'x')) FROM read_all(categories => '{run}')
		SQL
	cmp_ok($bulk->query($peak) - $before_kb, '<', 50_000, 'in a small part of that memory');

	# This event prints as 118 MB. Version 0.1.0 accepted some that print as more than can be allocated.
	$bulk = $node->session;
	$bulk->query(q{SELECT append('numbers', 'T'); SET event_store.max_event_size = '128MB'});
	$before_kb = $bulk->query($peak);
	is( $bulk->query(<<~'SQL'), "2\n2", 'an event with long numbers is stored and deleted, which hashes it');
		SELECT append('numbers', 'T', ('{"a": [' || repeat('1e131071, ', 900) || '0]}')::jsonb);
		SELECT delete_stream('numbers')
		SQL
	cmp_ok($bulk->query($peak) - $before_kb, '<', 50_000, 'without being printed whole');
}

done_testing();
