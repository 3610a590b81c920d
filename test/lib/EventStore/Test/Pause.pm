# Stops processes at a pause point, until it is resumed or dropped. See src/core/pause.c.
package EventStore::Test::Pause;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);

use EventStore::Test::Wait qw(wait_until);

our @EXPORT_OK = qw($CREATE_PAUSE_POINT);

# Defines pause_point(name) in SQL, for a test's own reducers and handlers.
our $CREATE_PAUSE_POINT = <<~'SQL';
	CREATE FUNCTION public.pause_point(name text) RETURNS boolean LANGUAGE sql SET lock_timeout = 0
		AS 'SELECT pg_advisory_lock_shared(hashtext(name)); SELECT pg_advisory_unlock_shared(hashtext(name))';
	SQL

sub new
{
	my ($class, $session, $name) = @_;

	$session->query("SELECT pg_advisory_lock(hashtext('$name'))");
	return bless { session => $session, name => $name }, $class;
}

# Waits until a process has stopped here, and returns its id.
sub reached
{
	my ($self) = @_;

	return wait_until(
		"a process stops at $self->{name}",
		sub {
			$self->{session}->query(<<~'SQL');
				SELECT min(pid) FROM pg_locks
				WHERE locktype = 'advisory' AND NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))
				SQL
		});
}

sub resume
{
	my ($self) = @_;

	$self->{session}->query('SELECT pg_advisory_unlock_all()');
	return;
}

1;
