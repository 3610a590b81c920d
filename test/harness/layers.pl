# Checks that each folder of src/ uses only those before it: their headers, and their SQL objects.
# Nor may files include each other in a circle, where a .c file and its header count as one.
use strict;
use warnings FATAL => 'all';

sub contents
{
	my ($path) = @_;

	open my $file, '<', $path or die "cannot read $path: $!\n";
	my $text = do { local $/ = undef; <$file> };
	close $file;
	return $text;
}

my @folders = split ' ', (contents('docs/architecture.md') =~ /^Order: (.*)\.$/m)[0] =~ tr/`,//dr;
my %rank = map { $folders[$_] => $_ } 0 .. $#folders;
my (%home, %includes, @problems);

for my $path (glob 'src/*/*.sql')
{
	my $folder = (split m{/}, $path)[1];

	$home{$_} //= $folder for contents($path) =~ /^CREATE [A-Z ]+ event_store\.(\w+)/mg;
}

for my $path (glob 'src/*/*.{c,h,sql}')
{
	my $folder = (split m{/}, $path)[1];
	my $code = contents($path) =~ s/(?:errhint|HINT =|errdetail)[^;]*;//gr;
	my @headers = grep { -e "src/$_" } $code =~ /^#include "(\w+\/\w+\.h)"/mg;
	my $unit = $path =~ s{^src/|\.\w+$}{}gr;
	my %used = (
		(map { $_ => (split m{/})[0] } @headers),
		(map { $_ => $home{$_} } $code =~ /event_store\.(\w+)/g));

	die "docs/architecture.md does not list src/$folder\n" if !exists $rank{$folder};
	push @problems, map { "$path uses $_, from src/$used{$_}\n" }
	  grep { ($rank{ $used{$_} // '' } // -1) > $rank{$folder} } sort keys %used;
	$includes{$unit}{$_} = 1 for grep { $_ ne $unit } map { s/\.h$//r } @headers;
}

my %is_checked;

sub find_circles
{
	my ($unit, @includers) = @_;

	if (grep { $_ eq $unit } @includers)
	{
		push @problems, 'includes form a circle: ' . join(' -> ', @includers, $unit) . "\n";
	}
	elsif (!$is_checked{$unit}++)
	{
		find_circles($_, @includers, $unit) for sort keys %{ $includes{$unit} };
	}
	return;
}

find_circles($_) for sort keys %includes;

print @problems;
exit(@problems > 0);
