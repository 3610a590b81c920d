# Each link of the manual leads to a file, and to a heading if it names one.
use strict;
use warnings FATAL => 'all';

use File::Basename qw(dirname);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

sub prose
{
	my ($page) = @_;
	return slurp_file($page) =~ s/^[ ]*```.*?^[ ]*```$//gmsr;
}

sub has_heading
{
	my ($page, $anchor) = @_;
	return grep { $anchor eq lc($_) =~ s/[^\w -]//gr =~ tr/ /-/r } prose($page) =~ /^#+ (.*)$/gm;
}

for my $page ('README.md', 'CHANGELOG.md', glob 'docs/*.md')
{
	my @broken;

	# The tests run in a copy that has no src/.
	for my $link (grep { !m{^(?:https:|[.][.]/src/)} } prose($page) =~ /\][(]([^)]+)[)]/g)
	{
		my ($file, $anchor) = split /#/, $link;
		my $target = $file eq q{} ? $page : dirname($page) . "/$file";

		push @broken, $link if !-e $target || (defined $anchor && !has_heading($target, $anchor));
	}
	is("@broken", q{}, "$page has no broken link");
}

done_testing();
