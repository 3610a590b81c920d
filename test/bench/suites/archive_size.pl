# How much archiving shrinks the whole store, and what a large archive costs appends that look into it.
use strict;
use warnings FATAL => 'all';

use Time::HiRes qw(sleep);

use Bench qw(compare expect);
use Bench::Database;

my $EVENTS = $ENV{EVENTS} // 500_000;
my $STREAMS = $EVENTS / 100;

# As in archive.pl: payloads of about 100 bytes, in streams of 100, some 15 seconds apart.
sub history
{
	my ($id, $tags) = @_;
	my $database = Bench::Database->new('event_store');

	$database->query(<<~"SQL");
		SELECT setseed(0.5);
		INSERT INTO event_store.events (stream, type, data, id, tags, recorded_at)
		SELECT 'account-' || n % $STREAMS,
		       CASE WHEN random() < 0.3 THEN 'Withdrawn' ELSE 'Deposited' END,
		       jsonb_build_object(
		           'amount', round((random() * 500)::numeric, 2),
		           'currency', ('{EUR,EUR,USD,GBP}'::text[])[1 + floor(random() * 4)],
		           'channel', ('{transfer,card,cash}'::text[])[1 + floor(random() * 3)],
		           'reference', 'invoice 2024/' || to_char(random() * 9999999, 'FM0000000') || ', thanks'),
		       $id, $tags, timestamptz '2024-01-01' + (row_number() OVER () + random()) * interval '15 s'
		FROM (SELECT n FROM generate_series(0, $EVENTS - 1) n ORDER BY n / $STREAMS, random()) shuffled
		SQL
	return $database;
}

# The 329 examples are shuffled, since those of one kind are more alike than real neighbours. They are
# repeated so that tables' first pages do not count, and in the same order, so that no segment, of at
# most 1 MB, has one of them twice.
sub webhooks
{
	my $database = Bench::Database->new('event_store');

	$database->query(<<~"SQL");
		\\set index `cat $ENV{WEBHOOKS}/node_modules/\@octokit/webhooks-examples/api.github.com/index.json`
		SELECT setseed(0.5);
		INSERT INTO event_store.events (stream, type, data)
		SELECT 'github-' || name, name, example
		FROM (SELECT hook->>'name' AS name, example, random() AS place
		      FROM jsonb_array_elements(:'index') hook, jsonb_array_elements(hook->'examples') example OFFSET 0) examples,
		     generate_series(1, 20) copy
		ORDER BY copy, place
		SQL
	return $database;
}

# Without what an empty store takes. VACUUM FULL leaves no free space on either side.
# The lists above 2 are the workers'.
sub bytes_per_event
{
	my ($database) = @_;
	my $empty = Bench::Database->new('event_store');
	my $session = $database->session;

	sleep 0.05
	  until $session->query(
		'SELECT coalesce(min(position), 0) > event_store.head() - 256 FROM event_store.position_lists WHERE list > 2') eq 't';
	$_->query('VACUUM FULL') for $database, $empty;
	return ($database->size_bytes - $empty->size_bytes) / $database->event_count;
}

my $archived;

for my $case (
	[ "GitHub's example webhooks", 6, \&webhooks ],
	[ 'events with generated ids', 8, sub { history('NULL', 'NULL') } ],
	[ 'events with random ids', 5, sub { history('gen_random_uuid()', 'NULL') } ],
	[   'events with random ids and two tags',
		4, sub { history('md5(n::text)::uuid', qq{ARRAY['account:' || n % $STREAMS, 'invoice:' || n]}) }
	])
{
	my ($name, $at_least, $fill) = @{$case};

	compare("Size of a whole store of $name",
		unit => 'bytes/event',
		rounds => 1,
		contenders => [
			live => sub { bytes_per_event($archived = $fill->()) },
			archived => sub {
				expect('events archived', $archived->query(q{SELECT event_store.archive('0')}), $archived->event_count);
				bytes_per_event($archived);
			},
		],
		targets => [ { of => 'live', to => 'archived', at_least => $at_least } ]);
}

# Each has the events with ids and tags. The archive grew in steps, as under a policy.
my %stores;

sub store
{
	my ($state) = @_;

	return $stores{$state} //= do
	{
		my $database = history('md5(n::text)::uuid', qq{ARRAY['account:' || n % $STREAMS, 'invoice:' || n]});

		$database->query(<<~'SQL');
			SELECT count(event_store.append('sent-' || n, 'Sent', id => md5('sent' || n)::uuid)) FROM generate_series(1, 1000) n
			SQL
		1 while $state eq 'archived' && $database->query(q{SELECT event_store.archive('0', max_count => 20000)}) > 0;
		$database->settle;
		$database;
	};
}

for my $call (
	[ 'An append with a new id', q{append('new-' || :n % 100, 'Made', id => gen_random_uuid())} ],
	[   'A batch of 100 with new ids',
		q{append_batch('new-' || :n % 100,
			(SELECT jsonb_agg(jsonb_build_object('type', 'Made', 'id', gen_random_uuid())) FROM generate_series(1, 100)))}
	],
	[ 'A retry', q{append('sent-' || :n, 'Sent', id => md5('sent' || :n)::uuid)} ],
	[   'An append on condition of a tag and a type',
		q{append_if('[{"stream": "new-1", "type": "Made"}]', jsonb_build_array(
			jsonb_build_object('tags', ARRAY['account:' || :n], 'types', ARRAY['Closed'])))}
	])
{
	my ($name, $sql) = @{$call};
	my $microseconds = sub {
		my (undef, $per_second) = store(@_)->pgbench("\\set n random(1, 1000)\nSELECT event_store." . ($sql =~ s/:n/:n::int/gr),
			seconds => 1, durable => 0);
		return 1e6 / $per_second;
	};

	compare("$name, after $EVENTS events with ids and tags",
		unit => 'microseconds',
		contenders => [ live => sub { $microseconds->('live') }, archived => sub { $microseconds->('archived') } ],
		targets => [ { of => 'archived', to => 'live' } ]);
}
undef %stores;
undef $archived;
