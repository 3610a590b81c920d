# A program that follows 0.1.0's manual keeps working, unless the changelog says otherwise.
use strict;
use warnings FATAL => 'all';

use Cwd qw(getcwd);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file system_or_bail);
use Test::More;

use EventStore::Test qw(start_node);
use EventStore::Test::Manual qw(read_examples check_examples);

plan skip_all => 'git history lacks 0.1.0' if !$ENV{FIRST_RELEASE_SOURCE};

my $home = getcwd();
my $folder = PostgreSQL::Test::Utils::tempdir();
my $changelog = join ' ', split ' ', slurp_file('CHANGELOG.md') =~ s/^[#]+[ ]0[.]1[.]0$ .*//msrx;
my @changes = map { split /\n{2,}/, slurp_file($_) } glob 'test/changed_examples/*.txt';
my $node = start_node('main', allows_streaming => 'logical', settings => "timezone = 'UTC'");

system_or_bail('cp', '-R', (map { "$ENV{FIRST_RELEASE_SOURCE}/$_" } qw(README.md docs examples contrib)), $folder);
for my $paragraph (@changes)
{
	my %change = map { s/\\n/\n/gr } $paragraph =~ /^(\w+):[ ]?(.*)$/mg;
	my $path = "$folder/$change{page}";
	my @parts = split /\Q$change{old}\E/, slurp_file($path), -1;

	like($changelog, qr/\Q$change{changelog}\E/, "$change{page}: the changelog says \"$change{changelog}\"");
	is(scalar @parts, 2, "$change{page}: the old text occurs once");
	unlink $path;
	append_to_file($path, join $change{new}, @parts);
}

# Pages load files by relative paths, and a session keeps the folder that it started in.
chdir $folder or die "cannot enter $folder: $!\n";
for my $page (grep { read_examples($_) } 'README.md', glob 'docs/*.md')
{
	my $dbname = $page =~ s/\W/_/gr;

	$node->query(qq{CREATE DATABASE "$dbname"});
	check_examples($node->session(dbname => $dbname), read_examples($page));
}
chdir $home or die "cannot return to $home: $!\n";

diag('These pages are those of 0.1.0. If a difference is meant, see test/changed_examples/README.md.')
  if !Test::More->builder->is_passing;
done_testing();
