# Runs the manual's SQL examples, each page in a new database. test/README.md has the conventions.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node);
use EventStore::Test::Manual qw(read_examples check_examples);

my @pages = grep { -e && read_examples($_) } 'README.md', 'CHANGELOG.md', glob 'docs/*.md';
plan skip_all => 'the manual has no examples' if !@pages;

my $node = start_node('main', allows_streaming => 'logical', settings => "timezone = 'UTC'");
for my $page (@pages)
{
	my $dbname = $page =~ s/\W/_/gr;

	$node->query(qq{CREATE DATABASE "$dbname"});
	check_examples($node->session(dbname => $dbname), read_examples($page));
}

done_testing();
