# A PostgreSQL::Test::Cluster that preloads the extension, with shorter ways to query it.
package EventStore::Test::Node;

use strict;
use warnings FATAL => 'all';

use parent 'PostgreSQL::Test::Cluster';

use Carp qw(croak);

use EventStore::Test::Pause;
use EventStore::Test::Session;
use EventStore::Test::Wait qw(wait_until);

# The superuser has the same name whoever runs the tests.
$ENV{PGUSER} = 'postgres';

# Copying a cluster is much faster than initdb. Copies share a system identifier, by which the store
# tells servers apart, so only the first node of a test is one.
my $template = $ENV{CLUSTER_TEMPLATE};

sub init
{
	my ($self, %options) = @_;
	my $run = \&PostgreSQL::Test::Utils::system_or_bail;
	my $is_plain = !$options{extra} && !$self->install_path;

	local *PostgreSQL::Test::Utils::system_or_bail = sub {
		return $run->(@_) if $_[0] ne 'initdb' || !$template || !$is_plain;
		$run->('cp', '-Rp', $template, $self->data_dir);
		undef $template;
		return;
	};
	$self->SUPER::init(%options,
		extra => [ qw(--username=postgres --encoding=UTF8 --no-locale), @{ $options{extra} // [] } ]);
	$self->append_conf('postgresql.conf', <<~'CONF');
		shared_preload_libraries = 'event_store'
		max_prepared_transactions = 10
		max_connections = 50
		shared_buffers = 32MB
		log_statement = none
		event_store.pause_points = on
		CONF
	return;
}

# A new connection. The options, here and below, are "dbname" and "user".
sub session
{
	my ($self, %options) = @_;
	my $connection = $self->connstr($options{dbname} // 'postgres');

	return EventStore::Test::Session->new($self->installed_command('psql'),
		"--dbname=$connection", '--username=' . ($options{user} // 'postgres'));
}

# Session's query and sqlstate, on a connection of their own.
sub query
{
	my ($self, $sql, %options) = @_;
	return $self->session(%options)->query($sql);
}

sub sqlstate
{
	my ($self, $sql, %options) = @_;
	return $self->session(%options)->sqlstate($sql);
}

# Repeats a query until it gives $expected, by default true. Dies at the timeout.
sub wait_for_query
{
	my ($self, $sql, $expected, %options) = @_;
	my $session = $self->session(%options);
	my $output = '';

	$expected //= 't';
	eval {
		wait_until("$sql gives '$expected'", sub { ($output = $session->query($sql)) eq $expected });
	} or croak("$@It last gave '$output'");
	return;
}

# Waits until a session's query sleeps on a lock, a latch or the like. Dies if it ends instead.
sub wait_until_blocked
{
	my ($self, $session) = @_;
	my $observer = $self->session;
	my $pid = $session->pid;

	wait_until(
		"process $pid blocks",
		sub {
			croak("the query of process $pid ended without blocking") if $session->is_done;
			return $observer->query(<<~"SQL");
				SELECT true FROM pg_stat_activity
				WHERE pid = $pid AND state = 'active'
				  AND wait_event_type IN ('Lock', 'Extension', 'IPC', 'Timeout')
				SQL
		});
	return;
}

# From now on, processes of the database stop at the named pause point. Returns a Pause.
sub pause_at
{
	my ($self, $name, %options) = @_;
	return EventStore::Test::Pause->new($self->session(%options), $name);
}

# Waits for a moment when nobody, not even a worker, has a snapshot or a transaction id. From then on
# a vacuum can remove all that is dead now.
sub wait_for_no_snapshots
{
	my ($self) = @_;
	$self->wait_for_query(<<~'SQL', 0);
		SELECT count(coalesce(backend_xmin, backend_xid)) FROM pg_stat_activity WHERE pid <> pg_backend_pid()
		SQL
	return;
}

1;
