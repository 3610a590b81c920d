# A store that uses every feature is copied in each way that PostgreSQL offers. Every copy must give
# the original's report, and after going on as the original did, the original's second report.
#
# With OLD_PG, the harness sets OLD_INSTALL to the prefix of the PostgreSQL to upgrade from.
use strict;
use warnings FATAL => 'all';

use Cwd qw(getcwd);
use PostgreSQL::Test::Utils qw(append_to_file run_command run_log);
use Test::More;

use EventStore::Test::Sample qw(start_sample run_sample_file report $SAMPLE_SETTINGS);

my @WHOLE = qw(definitions rows answers);
my $folder = PostgreSQL::Test::Utils::tempdir();
my $original = start_sample('original', allows_streaming => 1, has_archiving => 1);

sub new_node
{
	my ($name) = @_;
	my $node = EventStore::Test::Node->new($name);

	$node->init;
	$node->append_conf('postgresql.conf', $SAMPLE_SETTINGS);
	return $node;
}

sub run_or_die
{
	my ($node, @command) = @_;

	local @ENV{qw(PGHOST PGPORT)} = ($node->host, $node->port);
	run_log(\@command) or die "failed: @command\n";
	return;
}

$original->query('CREATE ROLE dumper LOGIN IN ROLE pg_read_all_data');
my $first_report = report($original, \@WHOLE);
is( join(' ', map { /^rows: (.*)/ } grep { $first_report->{$_} =~ /^0 / } sort keys %{$first_report}),
	'archived_ids deleted_events erased_keys live_documents outdated_statistics retired_generations snapshot_requests type_blocks uncopied_tables', 'the store in test/sample/ has rows in every table that can keep some');

run_or_die($original, qw(pg_dumpall --roles-only), "--file=$folder/roles");
run_or_die($original, qw(pg_dump --username=dumper), "--file=$folder/plain", 'postgres');
run_or_die($original, qw(pg_dump --format=custom), "--file=$folder/custom", 'postgres');
run_or_die($original, qw(pg_dump --format=directory --jobs=8 --no-sync), "--file=$folder/directory", 'postgres');
$original->backup('base');
$original->query(q{SELECT pg_create_restore_point('before')});

run_sample_file($original, 'more_work');
my $second_report = report($original, ['answers']);
my $lost_cursor = $original->query('SELECT head()');

my $last_segment = $original->query('SELECT pg_walfile_name(pg_switch_wal())');
$original->wait_for_query("SELECT last_archived_wal >= '$last_segment' FROM pg_stat_archiver");

# pg_upgrade wants checksums in both clusters or in neither, and since 18 they are the default.
my @checksums = $original->query('SHOW data_checksums') eq 'on' ? ('--data-checksums') : ();
$original->stop;

sub check_going_on
{
	my ($name, $node, %options) = @_;
	my $before = $node->query('SELECT count(*) FROM events WHERE stream NOT IN ($$account-4$$, $$sensor-1$$)', %options);

	run_sample_file($node, 'more_work', %options);
	is_deeply(report($node, ['answers'], %options), $second_report, "$name: goes on as the original did");
	is( $node->query("SELECT count(*) FROM read_all($lost_cursor)", %options),
		$node->query("SELECT count(*) - $before FROM events WHERE stream <> 'sensor-1'", %options),
		"$name: a cursor from the lost history gets every new event");
	return;
}

sub check_copy
{
	my ($name, $node, %options) = @_;

	is_deeply(report($node, \@WHOLE, %options), $first_report, "$name: the same report");
	return check_going_on($name, $node, %options);
}

my $target = new_node('target');
$target->start;
$target->session->run("\\i $folder/roles");
$target->query("CREATE DATABASE $_") for qw(plain custom parallel in_steps);

run_or_die($target, qw(psql --no-psqlrc --quiet --set=ON_ERROR_STOP=1), "--file=$folder/plain", 'plain');
check_copy('plain, dumped by an ordinary role', $target, dbname => 'plain');

run_or_die($target, qw(pg_restore --single-transaction --dbname=custom), "$folder/custom");
check_copy('custom', $target, dbname => 'custom');
run_or_die($target, qw(pg_restore --exit-on-error --clean --dbname=custom), "$folder/custom");
check_copy('over a store that is in use', $target, dbname => 'custom');

run_or_die($target, qw(pg_restore --exit-on-error --jobs=8 --dbname=parallel), "$folder/directory");
check_copy('eight jobs', $target, dbname => 'parallel');

# Definitions, then events, then read models. A restart sends a worker to every database in between.
{
	my ($contents) = run_command([ qw(pg_restore --list), "$folder/custom" ]);
	my $definitions = qr/consumers|checkpoints|\w+_definitions|stored_archive_policies|snapshot_series/;
	my $visitors = q{SELECT count(*) FROM pg_stat_activity WHERE datname = 'in_steps'};
	my $commits = q{(SELECT xact_commit FROM pg_stat_database WHERE datname = 'in_steps')};
	my $usual_step = 1;

	for (split /\n/, $contents)
	{
		$usual_step = 3 if /TABLE DATA/;
		my $step = /TABLE DATA event_store (?:$definitions) / ? 1 : /TABLE DATA event_store stored_/ ? 2 : $usual_step;
		append_to_file("$folder/step_$step", "$_\n");
	}
	for my $step (1 .. 3)
	{
		run_or_die($target, qw(pg_restore --exit-on-error --dbname=in_steps), "--use-list=$folder/step_$step", "$folder/custom");
		last if $step == 3;

		$target->wait_for_query($visitors, 0);
		my $before = $target->query("SELECT $commits");
		$target->restart;
		$target->wait_for_query("SELECT $commits > $before");
		$target->wait_for_query($visitors, 0);
	}
	check_copy('in steps', $target, dbname => 'in_steps');
}

# Tags and names have other bytes there, so this would catch a stored hash.
$target->query(q{CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0});
run_or_die($target, qw(pg_restore --exit-on-error --dbname=latin), "$folder/custom");
is($target->sqlstate('TABLE events', dbname => 'latin'), '00000', 'another encoding: the archive can be read');
is($target->query(q{SELECT count(*) FROM read_tagged(U&'[{"tags": ["classified:\00E9"]}]')}, dbname => 'latin'),
	1, 'and events are found by tag');
$target->stop;

sub start_from_backup
{
	my ($name, %options) = @_;
	my $node = EventStore::Test::Node->new($name);

	$node->init_from_backup($original, 'base', standby => 0, %options);
	$node->append_conf('postgresql.conf', "recovery_target_name = 'before'\nrecovery_target_action = promote");
	$node->append_conf('postgresql.conf', 'archive_mode = off') if !$options{has_restoring};
	$node->start;
	$node->wait_for_query('SELECT NOT pg_is_in_recovery()');
	return $node;
}

# Started as it is, a base backup stays on the original's timeline.
my $started = start_from_backup('started');
check_copy('base backup', $started);
$started->stop;

my $recovered = start_from_backup('recovered', has_restoring => 1);
check_copy('point-in-time recovery', $recovered);
{
	my $first_cursor = $lost_cursor;

	$lost_cursor = $recovered->query('SELECT head()');
	$recovered->wait_for_query('SELECT archived_count > 0 FROM pg_stat_archiver');
	$recovered->stop;

	my $again = start_from_backup('again', has_restoring => 1);
	check_copy('the same recovery again', $again);
	$again->stop;
	$lost_cursor = $first_cursor;
}

my $old =
  $ENV{OLD_INSTALL} ? start_sample('old', install_path => $ENV{OLD_INSTALL}, extra => \@checksums) : start_from_backup('old');
my $old_report = report($old, [qw(rows answers)]);
my $upgraded = new_node('upgraded');
my $home = getcwd();

$old->stop;
chdir $folder or die "cannot enter $folder: $!\n";
run_or_die(
	$upgraded, qw(pg_upgrade --no-sync), '--socketdir=' . $upgraded->host,
	'--old-bindir=' . $old->config_data('--bindir'), '--new-bindir=' . $upgraded->config_data('--bindir'),
	'--old-datadir=' . $old->data_dir, '--new-datadir=' . $upgraded->data_dir,
	'--old-port=' . $old->port, '--new-port=' . $upgraded->port);
chdir $home or die "cannot return to $home: $!\n";
$upgraded->start;

my $was_updated = $upgraded->session->run('ALTER EXTENSION event_store UPDATE')->{messages} !~ /already installed/;
my @kept = $was_updated ? ('answers') : qw(rows answers);
my %expected = (%{$old_report}, map { $_ => $first_report->{$_} } grep { /^definitions/ } keys %{$first_report});
delete @expected{ grep { /^rows/ } keys %expected } if $was_updated;
my $found = report($upgraded, [ 'definitions', @kept ]);

# Two major versions print the same definition differently, so the digests of that text are left out.
for my $item (grep { $ENV{OLD_INSTALL} && /^definitions/ } keys %expected)
{
	s/\b[0-9a-f]{32}\b//g for $expected{$item}, $found->{$item};
}
is_deeply($found, \%expected, 'pg_upgrade: the same report');
check_going_on('pg_upgrade', $upgraded);

done_testing();
