# perl beside.pl SUITE OLD_HOST NEW_HOST: runs a suite on two servers, which take turns at every
# measurement, and prints their medians and how they compare. Peers and floors are left out.
use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use List::Util qw(pairs uniq);
use Socket qw(AF_UNIX PF_UNSPEC SOCK_STREAM);

use Bench qw(percentile);

my $NOT_OURS = qr/^Message DB|^Emmett|INSERT|^plain table|^floor|GROUP BY/;
my $LEAST_ALLOWED = 0.9;

my ($suite, @hosts) = @ARGV;

# In place of Bench's compare. It reports each figure, and then waits for its next turn.
sub compare_in_turns
{
	my ($channel, $title, %line) = @_;
	return if defined $ENV{ONLY} && $title !~ /$ENV{ONLY}/i;

	for (1 .. $line{rounds} // ($ENV{ROUNDS} || 3))
	{
		for my $contender (grep { $_->[0] !~ $NOT_OURS } pairs @{ $line{contenders} })
		{
			my $figure = $contender->[1]->();

			print {$channel} join("\t", $title, $line{unit}, $contender->[0], $figure), "\n";
			readline $channel // croak('the other run has failed');
		}
	}
	return;
}

# Returns the channel to a process that runs the suite.
sub start_suite
{
	my ($host) = @_;

	socketpair my $ours, my $theirs, AF_UNIX, SOCK_STREAM, PF_UNSPEC or croak($!);
	$_->autoflush(1) for $ours, $theirs;
	return $ours if fork // croak($!);

	close $ours;
	local ($ENV{PGHOST}, $0) = ($host, $suite);
	no warnings qw(once redefine);    ## no critic (ProhibitNoWarnings)
	local *Bench::compare = sub { compare_in_turns($theirs, @_) };
	readline $theirs;
	do $suite // ($@ && croak($@));
	exit;
}

sub print_line
{
	my (@samples) = @_;
	my ($title, $unit) = @{ $samples[0] }{qw(title unit)};

	print "\n$title ($unit)\n";
	for my $name (uniq map { $_->{name} } @samples)
	{
		my @own = grep { $_->{name} eq $name } @samples;
		my $old = percentile(0.5, map { $_->{old} } @own);
		my $new = percentile(0.5, map { $_->{new} } @own);
		my ($more, $less) = $unit =~ m{/s\b} ? qw(new old) : qw(old new);

		# The machine's speed drifts, so each figure is compared with the one that was taken next to it.
		my $gain = percentile(0.5, map { $_->{$less} != 0 ? $_->{$more} / $_->{$less} : 1 } @own);

		printf "  %-44s %12.2f %12.2f %7.2fx%s\n", $name, $old, $new, $gain, $gain < $LEAST_ALLOWED ? '   WORSE' : '';
	}
	return;
}

sub take_turn
{
	my ($channel) = @_;

	print {$channel} "\n";
	return split /[\t\n]/, readline($channel) // '';
}

my @channels = map { start_suite($_) } @hosts;
my @samples;

for (;;)
{
	my ($old, $new) = map { [ take_turn($_) ] } @channels;

	print_line(splice @samples) if @samples && $samples[0]{title} ne ($new->[0] // '');
	last if !@{$old} || !@{$new};
	push @samples, { title => $new->[0], unit => $new->[1], name => $new->[2], old => $old->[3], new => $new->[3] };
}
shutdown $_, 2 for @channels;

my $status = 0;
$status ||= $? while wait > 0;
exit($status ? 1 : 0);
