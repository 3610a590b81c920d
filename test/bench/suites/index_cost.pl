# What indexes cost appends, while the workers that build them share the machine.
use strict;
use warnings FATAL => 'all';

use Time::HiRes qw(sleep);

use Bench qw(compare);
use Bench::Database;
use Bench::Workload qw(append_rate);

sub appends
{
	my ($fields, %options) = @_;
	my $database = Bench::Database->new('event_store');

	$database->query("SELECT event_store.create_index('$_', 'data.$_')") for @{$fields};
	my $rate = append_rate($database, %options);
	sleep 0.1 while $database->query('SELECT count(*) FROM event_store.indexes WHERE position < event_store.head()');
	return $rate;
}

for my $workload ([ 'Single appends, 8 clients', clients => 8 ], [ 'Batches of 100, 1 client', batch_size => 100 ])
{
	my ($title, %options) = @{$workload};

	compare("$title, with indexes",
		unit => 'events/s',
		contenders => [
			'none' => sub { appends([], %options) },
			'three' => sub { appends([qw(amount currency reference)], %options) },
		],
		targets => [ { of => 'three', to => 'none', at_least => 0.97 } ]);
}
