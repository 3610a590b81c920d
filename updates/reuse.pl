#!/usr/bin/perl
# Prints the statements of SQL files that an update has to run. See README.md.
#
#   reuse.pl LIST FILE...    all but those in LIST, in a form that replaces what exists
#   reuse.pl --list FILE...  the LIST for updates from the version that these files install
use strict;
use warnings FATAL => 'all';

my $COMMENT = qr{--[^\n]* | /[*] .*? [*]/}sx;
my $QUOTED = qr{\bE'(?:[^'\\]|\\.)*' | '[^']*' | "[^"]*" | (?<tag>\$\w*\$) .*? \k<tag>}sx;

# These hold no data and no settings of a user's, so every update runs them.
my $ALWAYS = qr{\A(?: (?:CREATE|DROP)[ ](?:FUNCTION|PROCEDURE|VIEW) | COMMENT
	| INSERT[ ]INTO[ ]event_store[.]required_levels | SELECT[ ]event_store[.]check_library )\b}x;

sub contents
{
	my ($path) = @_;

	open my $file, '<', $path or die "cannot read $path: $!\n";
	my $text = do { local $/ = undef; <$file> };
	close $file;
	return $text;
}

# Each statement's text, with the comments above it, and its code on one line.
sub statements
{
	my ($path) = @_;
	my $sql = contents($path);
	my ($text, $code, @statements) = ('', '');

	while ($sql =~ /\G(?<token> (?<comment>$COMMENT) | $QUOTED | \w+ | . )/gsx)
	{
		my $token = $+{token};

		$text .= $token;
		$code .= defined $+{comment} ? ' ' : $token;
		next if $token ne ';' || ($code =~ /\bBEGIN\s+ATOMIC\b/ && $code !~ /(?:;|ATOMIC)\s*END;\z/);
		push @statements, { text => $text, code => join ' ', split ' ', $code };
		($text, $code) = ('', '');
	}
	die "$path ends in the middle of a statement\n" if $code =~ /\S/;
	return @statements;
}

# A table or type is known by its name, since an update alters it and never creates it again.
sub identity
{
	my ($code) = @_;
	return $code =~ /\A(CREATE (?:(?:FOREIGN )?TABLE|TYPE|DOMAIN|SEQUENCE) [\w.]+)/ ? $1 : $code;
}

my ($list, @sources) = @ARGV;

if ($list eq '--list')
{
	print identity($_->{code}), "\n" for grep { $_->{code} !~ $ALWAYS } map { statements($_) } @sources;
	exit;
}

my %has_run = map { $_ => 1 } split /\n/, contents($list);
for my $source (@sources)
{
	print "\n-- $source\n\n";
	print $_->{text} =~ s/\A(?:\s|$COMMENT)*+\KCREATE (?=(?:FUNCTION|PROCEDURE|VIEW|TRIGGER)\b)/CREATE OR REPLACE /r
	  for grep { !$has_run{ identity($_->{code}) } } statements($source);
	print "\n";
}
