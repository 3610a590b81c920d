# One connection, through psql, whose queries can run while the test does something else.
package EventStore::Test::Session;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use IPC::Run ();

use EventStore::Test::Wait qw(timeout_seconds);

our @CARP_NOT = qw(EventStore::Test::Node);

# psql prints this on both of its outputs after each query.
my $END_MARK = '==end-of-query==';

sub new
{
	my ($class, @psql) = @_;
	my ($input, $output, $messages) = ('', '', '');
	my $self = bless {
		input => \$input,
		output => \$output,
		messages => \$messages,
		timer => IPC::Run::timer(timeout_seconds()),
	}, $class;

	$self->{psql} = IPC::Run::start(
		[ @psql, qw(--no-psqlrc --quiet --no-align --tuples-only --set=VERBOSITY=verbose) ],
		'<', \$input, '>', \$output, '2>', \$messages, $self->{timer});
	$self->{pid} = $self->query('SELECT pg_backend_pid()');
	return $self;
}

# The server process's id.
sub pid
{
	my ($self) = @_;
	return $self->{pid};
}

# Sends one or more statements, without waiting for them to run.
sub start
{
	my ($self, $sql) = @_;

	croak("the session has not finished: $self->{sql}") if defined $self->{sql};
	$self->{sql} = $sql;
	$sql .= "\n;" if $sql !~ /(?:;\s*(?:--.*)?|^\\.*)\s*\z/m;
	${ $self->{input} } .= "$sql\n\\echo $END_MARK\n\\warn $END_MARK\n";
	$self->{timer}->start(timeout_seconds());
	$self->_pump('pump_nb');
	return;
}

# Whether finish would return at once.
sub is_done
{
	my ($self) = @_;

	$self->_pump('pump_nb');
	return $self->_has_answer;
}

# Waits for what was started. Returns its "output" (rows on lines, columns joined by "|"), its
# "messages" (notices and errors) and the "sqlstate" of its first error: 00000 for none, and 08006
# if the connection is lost without one. Statements after an error still run.
sub finish
{
	my ($self) = @_;

	$self->{timer}->start(timeout_seconds());
	until ($self->_has_answer)
	{
		croak("timed out waiting for: $self->{sql}") if $self->{timer}->is_expired;
		$self->_pump('pump');
	}
	delete $self->{sql};

	my %result;
	for my $name (qw(output messages))
	{
		$result{$name} = ${ $self->{$name} } =~ s/\n?(?:$END_MARK\n)?\z//r;
		${ $self->{$name} } = '';
	}
	$result{messages} =~ s/\nLOCATION:  .*//g;
	($result{sqlstate}) = $result{messages} =~ /^(?:psql:\S+ )?(?:ERROR|FATAL|PANIC):  (\w{5}): /m;
	my $lost = !$self->{psql} || $result{messages} =~ /^server closed the connection/m;
	$result{sqlstate} //= $lost ? '08006' : '00000';
	return \%result;
}

# Starts and finishes.
sub run
{
	my ($self, $sql) = @_;

	$self->start($sql);
	return $self->finish;
}

# The output of statements that must succeed.
sub query
{
	my ($self, $sql) = @_;
	my $result = $self->run($sql);

	croak("$result->{messages}\nwhile running: $sql\n") if $result->{sqlstate} ne '00000';
	return $result->{output};
}

sub sqlstate
{
	my ($self, $sql) = @_;
	return $self->run($sql)->{sqlstate};
}

# Disconnects, as does dropping the last reference.
sub quit
{
	my ($self) = @_;
	my $psql = delete $self->{psql} or return;

	local $SIG{PIPE} = 'IGNORE';
	$psql->signal('KILL') if defined $self->{sql};
	${ $self->{input} } = "\\quit\n";
	$self->{timer}->reset;
	return eval { $psql->finish };
}

sub DESTROY
{
	my ($self) = @_;

	# Reaping psql must not change the test's exit status.
	local ($?, $@) = (0, '');
	$self->quit if ${^GLOBAL_PHASE} ne 'DESTRUCT';
	return;
}

sub _has_answer
{
	my ($self) = @_;

	return !$self->{psql}
	  || 2 == grep { ${ $self->{$_} } =~ /$END_MARK\n\z/ } qw(output messages);
}

# Moves data to and from psql, and notices if it has exited.
sub _pump
{
	my ($self, $method) = @_;
	my $psql = $self->{psql} or return;

	return if eval { $psql->$method; $psql->pumpable };

	# Until it is finished, it keeps its pipes open.
	delete $self->{psql};
	eval { $psql->finish };
	return;
}

1;
