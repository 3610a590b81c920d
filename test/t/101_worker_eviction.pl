# Workers in any state hold up no command on their database or store, and come back afterwards.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

use EventStore::Test qw(start_node);

my $node = start_node('main', settings => <<~'CONF');
	search_path = 'public, event_store'
	autovacuum = off
	event_store.max_workers = 6
	event_store.reducer_timeout = 1h
	max_worker_processes = 10
	CONF
my $admin = $node->session;
my $WORKERS = q{pg_stat_activity WHERE backend_type = 'event_store worker'};

# An event's type says what the handler does. "Stuck" outlasts a cancel.
my $STORE = <<~'SQL';
	CREATE EXTENSION event_store;
	CREATE TABLE handled (position bigint PRIMARY KEY);
	CREATE TABLE mended ();
	CREATE FUNCTION handle(e event) RETURNS void LANGUAGE plpgsql AS $$
	BEGIN
		WHILE e.type <> 'Idle' AND NOT EXISTS (TABLE mended) LOOP
			IF e.type = 'Busy' THEN
				PERFORM pg_sleep(0.02), append(e.stream, 'Busy');
				EXIT;
			ELSIF e.type = 'BackingOff' THEN
				RAISE 'try later' USING ERRCODE = 'serialization_failure';
			END IF;
			BEGIN
				PERFORM pg_sleep(60);
			EXCEPTION WHEN query_canceled THEN NULL;
			END;
		END LOOP;
		INSERT INTO handled VALUES (e.position);
	END $$;
	SELECT create_projection('p', handler => 'handle');
	SQL

# Waits, from outside, until a worker there is in that state. This prompts no worker.
sub wait_for_worker
{
	my ($database, $state) = @_;
	my $condition = $state =~ /Busy|Stuck/ ? q{wait_event = 'PgSleep'} : q{state = 'idle'};

	$node->wait_for_query("SELECT count(*) > 0 FROM $WORKERS AND datname = '$database' AND $condition");
	return;
}

# A command that waited for the worker would not succeed. Left to itself, one that has work stays for
# good. An idle one holds no lock, and stays for twice as long as commands on a database will wait.
sub is_prompt
{
	my ($session, $command, $state) = @_;
	return is($session->sqlstate($command), '00000', "$state: $command");
}

sub alarms_since
{
	my ($offset) = @_;
	my @lines = split /\n/, slurp_file($node->logfile, $offset);

	return join "\n", grep { /WARNING|ERROR|FATAL|worker".*exited with/ } @lines;
}

my $ALL_HANDLED = 'SELECT (SELECT count(*) FROM handled) = (SELECT count(*) FROM events)';

$admin->query('CREATE DATABASE pattern');
$node->query($STORE, dbname => 'pattern');
$admin->query('ALTER DATABASE pattern IS_TEMPLATE true');

for my $state (qw(Idle Busy BackingOff Stuck))
{
	my $log_start = -s $node->logfile;

	is_prompt($admin, 'CREATE DATABASE first TEMPLATE pattern', $state);
	$node->query("SELECT append('a-1', '$state')", dbname => 'first');
	$node->wait_for_query('SELECT status FROM projections', 'retrying', dbname => 'first')
	  if $state eq 'BackingOff';
	wait_for_worker('first', $state);
	is($admin->query("SELECT application_name, query FROM $WORKERS AND wait_event = 'PgSleep'"),
		'event_store worker|projection "p": applying events', 'a worker says what it is doing')
	  if $state eq 'Stuck';

	is_prompt($admin, 'ALTER DATABASE first RENAME TO second', $state);
	wait_for_worker('second', $state) if $state ne 'Idle';
	is_prompt($admin, 'CREATE DATABASE copy TEMPLATE second', $state);
	if ($state ne 'Idle')
	{
		wait_for_worker($_, $state) for qw(second copy);
		pass("$state: workers come to the original and the copy with no client");
	}
	is_prompt($admin, 'DROP DATABASE copy', $state);

	my $user = $node->session(dbname => 'second');
	is_prompt($user, 'BEGIN; DROP EXTENSION event_store CASCADE', $state);
	$user->query(q{ROLLBACK; INSERT INTO mended DEFAULT VALUES; SELECT append('a-1', 'Idle')});
	$node->wait_for_query($ALL_HANDLED, 't', dbname => 'second');
	pass("$state: after a drop that was rolled back, every event is handled once");
	$user->query("DELETE FROM mended; SELECT append('a-1', '$state')");
	wait_for_worker('second', $state);
	is_prompt($user, 'DROP ' . ($state eq 'Stuck' ? 'SCHEMA' : 'EXTENSION') . ' event_store CASCADE', $state);
	$user->quit;
	is_prompt($admin, 'DROP DATABASE second', $state);

	is(alarms_since($log_start), '', "$state: the log has nothing alarming") if $state ne 'Stuck';
}

# Each copy is sent a worker, which the drop often overtakes.
my $log_offset = -s $node->logfile;
$admin->query('CREATE DATABASE brief TEMPLATE pattern; DROP DATABASE brief') for 1 .. 5;
is(alarms_since($log_offset), '', 'a worker that finds its database gone leaves quietly');

$admin->query('CREATE DATABASE kept TEMPLATE pattern; CREATE ROLE stranger LOGIN');
my $user = $node->session(dbname => 'kept');
$user->query(q{SELECT append('a-1', 'Stuck')});
wait_for_worker('kept', 'Stuck');
my $STUCK = "SELECT pid FROM $WORKERS AND wait_event = 'PgSleep'";
my $pid = $admin->query($STUCK);
is($node->sqlstate($_, user => 'stranger', dbname => /EXTENSION/ ? 'kept' : 'postgres'), '42501', "no right to $_")
  for 'DROP DATABASE kept', 'DROP EXTENSION event_store';
is_prompt($admin, 'CREATE DATABASE other TEMPLATE pattern; DROP DATABASE other', 'stuck elsewhere');
is($admin->query($STUCK), $pid, 'none of that ends the worker');

# The user's session makes this drop fail, once the worker has been ended for it.
$admin->start('DROP DATABASE kept');
$node->wait_for_query("SELECT count(*) FROM $WORKERS AND datname = 'kept'", 0);
$user->query('SELECT pg_cancel_backend(' . $admin->pid . ')');
is($admin->finish->{sqlstate}, '57014', 'a drop fails');
wait_for_worker('kept', 'Stuck');
pass('and the worker comes back');

$node->query(q{SELECT append('a-1', 'Idle')});
wait_for_worker('postgres', 'Idle');
$log_offset = -s $node->logfile;
$_->quit for $admin, $user;
$node->stop('fast');
pass('a fast shutdown does not wait for the stuck worker');
unlike(slurp_file($node->logfile, $log_offset), qr/FATAL:.*launcher/, 'and the launcher reports no error');

done_testing();
