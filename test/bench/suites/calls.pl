# The time of every public function and view, through each way of calling it.
use strict;
use warnings FATAL => 'all';

use FindBin;

use Bench qw(expect percentile);
use Bench::Workload qw(loaded_database);

my $CALLS = 100;
my $DRIVER_SECONDS = 0.1;

# Timed elsewhere: these only run inside a reducer, take time in proportion to another store, or are for tests.
my $NOT_HERE = qr/^(?:current_key|deleted|follow|unfollow|settle|reset_store|import_\w+)$/;

exit if defined $ENV{ONLY} && 'every function and view' !~ /$ENV{ONLY}/i;

open my $file, '<', "$FindBin::Bin/calls.sql" or die "cannot read calls.sql: $!\n";
my ($setup, @calls) = split /^-- call: /m, do { local $/ = undef; <$file> };
close $file;

my $database = loaded_database('event_store', 1000, 20);
$database->query($setup);

my %public = map { split /\|/ } split /\n/, $database->query(<<~'SQL');
	SELECT name, privilege FROM event_store.required_levels, unnest(names) name
	WHERE privilege <> 'INSERT' AND NOT EXISTS (
		SELECT FROM pg_proc WHERE proname = name AND obj_description(oid) LIKE 'internal:%')
	SQL
expect('functions without a call', join(' ',
		grep { $public{$_} eq 'EXECUTE' && !/$NOT_HERE/ && "@calls" !~ /\b$_\(/ } sort keys %public), q{});
push @calls, map { "view $_\nSELECT * FROM $_ LIMIT 10" } grep { $public{$_} eq 'SELECT' } sort keys %public;

my @ways = (
	sub { $database->pgbench($_[0], transactions => $CALLS, durable => 0) },
	sub { $database->pgbench($_[0], transactions => $CALLS, durable => 0, plain => 1) },
	sub { $database->drive($_[0], $DRIVER_SECONDS) });

print "\nEvery function and view, 1 new client, synchronous_commit off (microseconds)\n";
printf "  %-44s %9s %9s %9s\n", q{}, 'prepared', 'plain', q{Node's pg};
for my $call (@calls)
{
	my ($title, $statement) = split /\n/, $call, 2;
	my @microseconds;

	for my $way (@ways)
	{
		push @microseconds, percentile(0.5, map { 1e6 / ($way->($statement))[1] } 1 .. $ENV{ROUNDS} || 1);
	}
	printf "  %-44s %9.0f %9.0f %9.0f\n", $title, @microseconds;
}
undef $database;
