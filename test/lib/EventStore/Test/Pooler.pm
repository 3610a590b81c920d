# PgBouncer in transaction mode, in front of a node. It ends with the test.
package EventStore::Test::Pooler;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use IPC::Run ();
use PostgreSQL::Test::Utils qw(append_to_file);

use EventStore::Test::Wait qw(wait_until);

our @EXPORT_OK = qw(start_pooler);

my $pooler;

END
{
	local $? = 0;
	$pooler->kill_kill if $pooler;
}

# Its database "pooled" leads to the given one. Returns its port. With no listen_addr it has only a
# socket, beside the node's own.
sub start_pooler
{
	my ($node, %options) = @_;
	my ($folder, $host, $port) = ($node->basedir, $node->host, $node->port + 1);

	append_to_file("$folder/pgbouncer.ini", <<~"INI");
		[databases]
		pooled = host=$host port=@{[ $node->port ]} dbname=$options{dbname} user=$options{user}
		[pgbouncer]
		unix_socket_dir = $host
		listen_port = $port
		auth_type = any
		pool_mode = transaction
		default_pool_size = $options{servers}
		server_round_robin = 1
		logfile = $folder/pgbouncer.log
		INI
	local $ENV{PATH} = "$ENV{PATH}:/usr/sbin";
	$pooler = IPC::Run::start([ 'pgbouncer', '--quiet', "$folder/pgbouncer.ini" ]);
	wait_until('PgBouncer listens', sub { -S "$host/.s.PGSQL.$port" });
	return $port;
}

1;
