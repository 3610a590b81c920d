# Draws the ratios to peers in the manual's table: perl test/bench/chart.pl docs/performance.md >docs/performance.svg
use strict;
use warnings FATAL => 'all';

my ($LEFT, $UNIT, $ROW, $TOP) = (470, 95, 18, 40);
my @bars;

while (my $line = <<>>)
{
	my (undef, $work, undef, undef, undef, $ratio) = split /\s*[|]\s*/, $line;

	push @bars, [ $work =~ s/&/&amp;/gr, $ratio ] if ($ratio // '') =~ /^[\d.]+\z/;
}
@bars = sort { $b->[1] <=> $a->[1] } @bars;

# The scale doubles with each step, and ends at 16.
sub x_of
{
	my ($ratio) = @_;
	return $LEFT + $UNIT * (1 + log($ratio < 0.25 ? 0.25 : $ratio > 16 ? 16 : $ratio) / log(2) / 2);
}

my ($width, $height) = (x_of(16) + 60, $TOP + $ROW * @bars + 10);

print qq{<svg xmlns="http://www.w3.org/2000/svg" width="$width" height="$height" font-family="sans-serif" font-size="12">\n},
  qq{<rect width="100%" height="100%" fill="white"/>\n},
  qq{<text x="10" y="16" font-weight="bold">Speed as a multiple of the faster peer's</text>\n};
for my $ratio (0.25, 0.5, 1, 2, 4, 8, 16)
{
	my $x = x_of($ratio);

	print qq{<line x1="$x" x2="$x" y1="34" y2="$height" stroke="#ddd"/>},
	  qq{<text x="$x" y="30" text-anchor="middle">$ratio</text>\n};
}
for my $index (0 .. $#bars)
{
	my ($label, $ratio) = @{ $bars[$index] };
	my ($from, $to) = sort { $a <=> $b } x_of(1), x_of($ratio);
	my $y = $TOP + $ROW * $index;

	printf qq{<text x="%d" y="%d" text-anchor="end">%s</text>}, $LEFT - 10, $y + 11, $label;
	printf qq{<rect x="%.1f" y="%d" width="%.1f" height="13" fill="%s"/>}, $from, $y, $to - $from,
	  $ratio < 1 ? '#c0504d' : '#336791';
	printf qq{<text x="%.1f" y="%d">%s</text>\n}, $to + 4, $y + 11, $ratio;
}
print "</svg>\n";
