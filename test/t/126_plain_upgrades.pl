# Small stores of 0.1.0, in states that the sample store is not in, come to this version by an update and by a restore.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils qw(system_or_bail);
use Test::More;

use EventStore::Test qw(start_node);

plan skip_all => 'git history lacks 0.1.0' if !$ENV{FIRST_RELEASE_INSTALL};

my $DELETE = 'SELECT delete_stream(stream) FROM streams';
my %stores = (
	deleted => "SELECT append('a-1', 'Met', tags => '{t}'); SELECT seal(); $DELETE",
	archived_and_deleted =>
	  "SELECT append('a-1', 'Met', tags => '{t}', id => gen_random_uuid()); SELECT archive('0'), seal(); $DELETE",
	protected_late => <<~'SQL');
		SET client_min_messages = error;
		SELECT append('user-1', 'Joined', '{"name": "archived"}');
		SELECT archive('0');
		SELECT append('user-1', 'Joined', '{"name": "live"}'), append('user-2', 'Joined', '{"name": "kept"}');
		SELECT protect('Joined', '{name}'), seal();
		SELECT append('user-1', 'Joined', '{"name": "protected"}')
		SQL

my $folder = PostgreSQL::Test::Utils::tempdir();
my $old = start_node('old', install_path => $ENV{FIRST_RELEASE_INSTALL}, settings => q{search_path = 'event_store'});
for my $name (sort keys %stores)
{
	$old->query("CREATE DATABASE $name TEMPLATE template0");
	$old->query("CREATE EXTENSION event_store; $stores{$name}", dbname => $name);
	system_or_bail('pg_dump', '--format=custom', "--file=$folder/$name", $old->connstr($name));
}
$old->stop;
$old->backup_fs_cold('files');

my $node = EventStore::Test::Node->new('updated');
$node->init_from_backup($old, 'files');
$node->start;

for my $name (sort keys %stores)
{
	$node->query('ALTER EXTENSION event_store UPDATE', dbname => $name);
	$node->query("CREATE DATABASE restored_$name TEMPLATE template0");
	system_or_bail(qw(pg_restore --exit-on-error --dbname), $node->connstr("restored_$name"), "$folder/$name");
	is($node->query(q{SELECT faults_of_copy(); SELECT append('new-1', 'Met')}, dbname => $_), 1, "$_: the store is whole")
	  for $name, "restored_$name";
}

for my $name (qw(protected_late restored_protected_late))
{
	is($node->query(<<~'SQL', dbname => $name), "3\nkept", "$name: forget reaches what came before protect");
		SELECT forget('user-1');
		SELECT string_agg(data->>'name', ' ') FROM read_all(raw => true)
		SQL
}

done_testing();
