# Message DB's interface over the store against Message DB itself.
use strict;
use warnings FATAL => 'all';

use Bench qw(compare expect run_seconds);
use Bench::Database;
use Bench::Workload qw(append_rate loaded_database);

my ($OURS, $THEIRS) = ('event_store_message_db', 'Message DB');

sub compare_both
{
	my ($title, $unit, $at_least, $measure) = @_;

	compare($title,
		unit => $unit,
		contenders => [ $OURS => sub { $measure->($OURS) }, $THEIRS => sub { $measure->($THEIRS) } ],
		targets => [ { of => $OURS, to => $THEIRS, at_least => $at_least } ]);
	return;
}

compare_both('write_message, 1 client, synchronous_commit off',
	'messages/s', 1.7, sub { append_rate(Bench::Database->new(@_), durable => 0) });
compare_both('write_message, 1 client, durable',
	'messages/s', 1.7, sub { append_rate(Bench::Database->new(@_)) });
compare_both('write_message, 32 clients, durable',
	'messages/s', 4, sub { append_rate(Bench::Database->new(@_), clients => 32) });

my %loaded;

# Reads at random from 1,000 streams of 100. :stream is a stream's number, :position a global one.
sub read_rate
{
	my ($store, $call, $row_count) = @_;
	my $database = $loaded{$store} //= loaded_database($store, 1000, 100,
		sub { $_[0]->query('ALTER DATABASE :DBNAME SET message_store.sql_condition = on') });

	expect('rows read', $database->query("\\set stream 7\n\\set position 1\nSELECT count(*) FROM $call"),
		$row_count);
	my (undef, $per_second) = $database->pgbench(<<~"SCRIPT", seconds => int((run_seconds() + 1) / 2));
		\\set stream random(0, 999)
		\\set position random(1, 90000)
		SELECT * FROM $call
		SCRIPT
	return $per_second;
}

for my $read (
	[ 'a stream of 100', 100, q{get_stream_messages('account-' || :stream)} ],
	[ 'a stream with a condition', 14, q{get_stream_messages('account-' || :stream, 0, 14, 'type <> ''Withdrawn''')} ],
	[ 'the last message', 1, q{get_last_stream_message('account-' || :stream)} ],
	[ 'a version', 1, q{stream_version('account-' || :stream)} ],
	[ 'a page of 1,000', 1000, q{get_category_messages('account', :position)} ],
	[ 'a page for one of 4 consumers', 1000, q{get_category_messages('account', :position, 1000, NULL, 1, 4)} ],
	[ 'a page with a condition', 1000, q{get_category_messages('account', :position, condition => 'type = ''Withdrawn''')} ],
	[ 'a correlation that 10,000 lack', 0, q{get_category_messages('account', 90001, correlation => 'order' || :position)} ],
	[ 'the same correlation again, as a poll does', 0, q{get_category_messages('account', 90001, correlation => 'order')} ],
	[ 'an empty page', 0, q{get_category_messages('account', 1000000)} ])
{
	my ($what, $row_count, $call) = @{$read};

	compare_both("Read $what", 'calls/s', 1, sub { read_rate(@_, $call, $row_count) });
}
undef %loaded;
