# A new database with one store in it, dropped with the last reference to it.
package Bench::Database;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use File::Temp ();
use IPC::Run ();

use Bench::Stores;
use EventStore::Test::Session;

my $databases_made = 0;

sub _connect
{
	my ($name) = @_;
	return EventStore::Test::Session->new('psql', "--dbname=$name");
}

sub new
{
	my ($class, $store_name) = @_;
	my $store = Bench::Stores::store($store_name);
	my $name = "bench_${$}_" . ++$databases_made;

	_connect('postgres')->query("CREATE DATABASE $name TEMPLATE " . ($store->{template} // 'template0'));
	my $self = bless { name => $name, store => $store }, $class;
	$self->query($store->{setup}) if $store->{setup};
	return $self;
}

sub DESTROY
{
	my ($self) = @_;

	_connect('postgres')->query("DROP DATABASE $self->{name} WITH (FORCE)")
	  if ${^GLOBAL_PHASE} ne 'DESTRUCT';
	return;
}

sub store
{
	my ($self) = @_;
	return $self->{store};
}

sub session
{
	my ($self) = @_;
	return _connect($self->{name});
}

sub query
{
	my ($self, $sql) = @_;
	return $self->session->query($sql);
}

sub event_count
{
	my ($self) = @_;
	return $self->query("SELECT count(*) FROM $self->{store}{events}");
}

# Of all tables but the catalogs, with their indexes and TOAST.
sub size_bytes
{
	my ($self) = @_;

	return $self->query('SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables');
}

# Leaves autovacuum and the checkpointer nothing to do during a run.
sub settle
{
	my ($self) = @_;

	$self->query('VACUUM ANALYZE; CHECKPOINT');
	return;
}

sub _median_microseconds
{
	my ($log) = @_;

	open my $lines, '<', $log or croak("cannot read $log: $!");
	my @latencies = sort { $a <=> $b } map { (split ' ')[2] } <$lines>;
	close $lines;
	return $latencies[ @latencies / 2 ];
}

# Runs a pgbench script, and returns how many times it ran and how many times a second. Options:
# "seconds" or "transactions", "clients", "rate", "variables", "plain" for statements that are not
# prepared, "reconnect" for each run, "durable" => 0 for synchronous_commit = off, and "meanwhile", a function to call.
# With "median", the rate is one client's at the median latency, which other work on the machine hardly moves.
sub pgbench
{
	my ($self, $script, %options) = @_;
	my %variables = %{ $options{variables} // {} };
	my $file = File::Temp->new;
	my $logs = File::Temp->newdir;
	my @command = (
		qw(pgbench --no-vacuum), "--file=$file",
		'--protocol=' . ($options{plain} ? 'simple' : 'prepared'),
		'--client=' . ($options{clients} // 1),
		$options{transactions} ? "--transactions=$options{transactions}" : "--time=$options{seconds}",
		$options{reconnect} ? '--connect' : (),
		$options{median} ? ('--log', "--log-prefix=$logs/latencies") : (),
		$options{rate} ? "--rate=$options{rate}" : (),
		(map { "--define=$_=$variables{$_}" } sort keys %variables),
		$self->{name});
	my $output;

	# Without parameters, pgbench pastes a variable's value into the statement as it is.
	$script = join '', map { /^\\/ ? $_ : s/(?<!:)(:[a-z_]+)/'$1'/gr } split /^/, $script
	  if $options{plain};
	print {$file} $script;
	close $file or croak("cannot write $file: $!");

	local $ENV{PGOPTIONS} = '-c synchronous_commit=' . (($options{durable} // 1) ? 'on' : 'off');
	my $pgbench = IPC::Run::start(\@command, '<', \undef, '>&', \$output);
	my $meanwhile_ok = !$options{meanwhile} || eval { $options{meanwhile}->(); 1 };
	my $error = $@;
	$pgbench->finish or croak($output =~ /^(pgbench: error: .*)/m ? $1 : $output);
	croak($error) if !$meanwhile_ok;

	my ($count) = $output =~ /^number of transactions actually processed: (\d+)/m;
	my ($per_second) = $output =~ /^tps = ([\d.]+)/m;
	return ($count, $options{median} ? 1e6 / _median_microseconds(glob "$logs/*") : $per_second);
}

# Runs a program of peers/ on the database, and returns the words that it prints.
sub run_node_js
{
	my ($self, $program, @arguments) = @_;
	my $output;

	local $ENV{PGDATABASE} = $self->{name};
	IPC::Run::run([ 'node', "$ENV{PEERS}/$program", @arguments ], '<', \undef, '>&', \$output)
	  or croak($output);
	return split ' ', $output;
}

# Runs a statement through Node's pg for a while, and returns how many times it ran and how many
# times a second. Its $1, if any, counts the runs from 0.
sub drive
{
	my ($self, $statement, $seconds) = @_;

	local $ENV{PGOPTIONS} = '-c synchronous_commit=off';
	return $self->run_node_js('drive.mjs', $statement, $seconds);
}

1;
