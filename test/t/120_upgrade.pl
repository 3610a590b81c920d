# 0.1.0 fills a store, which then comes to this version by an update and by a restore. Both must end
# up with the catalog, the rights and the answers of a store that this version filled.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils qw(run_command slurp_file);
use Test::More;

use EventStore::Test qw(start_node);
use EventStore::Test::Sample qw(finish_sample run_sample_file report $SAMPLE_SETTINGS);

plan skip_all => 'git history lacks 0.1.0' if !$ENV{FIRST_RELEASE_INSTALL};

my $folder = PostgreSQL::Test::Utils::tempdir();
my @SCHEMA = qw(definitions catalog);
my $STEP = 'A new column, another signature or a removed object needs a step: see updates/README.md.';
my $NEW_EVENT = q{SELECT append('team-9', 'Met', '{"note": "classified"}')};

# The part of the sample that every version can run. It leaves a rebuild halfway.
sub start_store
{
	my ($name, %options) = @_;
	my $node = start_node($name, %options, settings => $SAMPLE_SETTINGS);

	$node->query("\\encoding UTF8\n\\i test/sample/store.sql\n\\i test/t/120_upgrade.sql");
	$node->wait_for_query($_) for (
		q{SELECT every(status = 'failed') FROM projections WHERE on_error = 'stop'},
		q{SELECT next_recorded_at IS NULL FROM archive_policies});
	return $node;
}

sub run_client
{
	my ($node, @command) = @_;

	local @ENV{qw(PGHOST PGPORT)} = ($node->host, $node->port);
	$command[0] = $node->installed_command($command[0]);
	return (run_command(\@command))[1];
}

# Names every item that differs, where is_deeply would stop at the first.
sub same
{
	my ($got, $expected, $name, $advice) = @_;
	my %items = (%{$got}, %{$expected});
	my @differences =
	  map { "$_\n       got: " . ($got->{$_} // 'nothing') . "\n  expected: " . ($expected->{$_} // 'nothing') }
	  grep { ($got->{$_} // 'nothing') ne ($expected->{$_} // 'nothing') } sort keys %items;

	return ok(!@differences, $name) || diag(join "\n", @differences, $advice);
}

sub schema_and_answers
{
	my ($node) = @_;

	finish_sample($node);
	my $schema = report($node, \@SCHEMA);
	run_sample_file($node, 'more_work');
	return ($schema, report($node, ['answers']));
}

my $fresh = start_store('fresh');
$fresh->query("$NEW_EVENT; SELECT wait_for('effects')");
my ($fresh_schema, $fresh_answers) = schema_and_answers($fresh);
$fresh->stop;

# Work is left waiting for the new version's workers.
my $old = start_store('old', install_path => $ENV{FIRST_RELEASE_INSTALL});
my $seal = $old->query(q{SELECT format('%s, %L', position, digest) FROM seal()});
$old->append_conf('postgresql.conf', 'max_worker_processes = 0');
$old->restart;
$old->query($NEW_EVENT);

# The script's first statement, as the server would run it if it had not been restarted.
my ($script) = glob $fresh->config_data('--sharedir') . '/extension/event_store--0.1.0--*.sql';
my ($first_statement) = slurp_file($script) =~ /^(DO .*?^END [\$]{2};)/ms;
like($old->session->run($first_statement =~ s/MODULE_PATHNAME/event_store/r)->{messages},
	qr/55000: .*\nHINT: +Restart the server/, 'an update under the old library says what to do');

my $history = report($old, ['history']);
my $dumped_at = $old->query('SELECT now()');
my $identities = report($old, ['identities']);

is( run_client($old, qw(pg_dumpall --roles-only), "--file=$folder/roles")
	  . run_client($old, qw(pg_dump --format=custom), "--file=$folder/old", 'postgres'),
	'', '0.1.0 is dumped');
$old->query('ALTER TABLE stored_events SET (autovacuum_freeze_min_age = 7), ALTER data SET STATISTICS 7');
$old->stop;
$old->backup_fs_cold('files');

sub check_store
{
	my ($name, $node) = @_;

	same(report($node, ['history']), $history, "$name: the history is as 0.1.0 left it", '');
	is($node->query("SELECT stream FROM verify($seal)"), 'old-2', "$name: the old digest holds, but for a deleted stream");
	$node->query(q{SELECT wait_for('effects'), catch_up('same_code'), catch_up('other_code')});
	is($node->query(<<~"SQL"), "other_code|t|f\nsame_code|f|t", "$name: rows and snapshots count unless their code had changed");
		SELECT name, stale, (SELECT every(series < '$dumped_at') FROM projection_snapshots WHERE consumer = id)
		FROM projections JOIN consumers USING (name) WHERE name LIKE '%_code' ORDER BY 1
		SQL

	my ($schema, $answers) = schema_and_answers($node);
	same($schema, $fresh_schema, "$name: the catalog and rights of a fresh store", $STEP);
	same($answers, $fresh_answers, "$name: goes on as a fresh store does",
		'The code must cope with rows that 0.1.0 wrote, and with new tables being empty.');
	return;
}

my $updated = EventStore::Test::Node->new('updated');
$updated->init_from_backup($old, 'files');
$updated->append_conf('postgresql.conf', "max_worker_processes = 8\nlog_min_messages = debug1");
$updated->start;
$updated->wait_for_log(qr/unregistering background worker "event_store/);
unlike(slurp_file($updated->logfile), qr/ERROR|WARNING|FATAL: (?! the database system)/, 'before the update, workers leave in silence');

my $session = $updated->session;
like($session->run($_)->{messages}, qr/55000: .*\nHINT: .*ALTER EXTENSION event_store UPDATE/, "and this is refused: $_")
  for $NEW_EVENT, 'TABLE events', 'SELECT health()', 'SELECT verify()', 'SELECT reset_stats()', 'TABLE open_appends',
  q{SELECT rebuild('balances')}, q{SELECT message_store.stream_version('a-1')}, q{COPY json_lines FROM PROGRAM 'echo {}'};
is($session->sqlstate('VACUUM ANALYZE stored_events, stored_tags'), '00000', 'but maintenance works');

is($session->sqlstate('BEGIN; ALTER EXTENSION event_store UPDATE; SELECT head(); ROLLBACK'), '00000', 'an update can be tried')
  or BAIL_OUT($session->run('ROLLBACK; ALTER EXTENSION event_store UPDATE')->{messages} . $STEP);
is($session->sqlstate('TABLE open_appends'), '55000', 'and undone');

# A statement locks the view that it names, and then the older ones that this is made of.
my $updater = $updated->session(user => 'updater');
$session->query('BEGIN; LOCK hot_streams IN ACCESS SHARE MODE');
$updater->start('ALTER EXTENSION event_store UPDATE; ALTER EXTENSION event_store_message_db UPDATE');
$updated->wait_until_blocked($updater);
is($session->sqlstate('LOCK events IN ACCESS SHARE MODE NOWAIT; COMMIT'), '00000', 'an update that waits for a reader does not block it');
is($updater->finish->{messages}, '', 'another superuser updates both extensions');
$updated->wait_for_query(q{SELECT count(*) FROM effects WHERE stream = 'team-9'}, 1);
pass('the workers take up their work unasked');
is($session->sqlstate('SELECT head()'), '00000', 'a session from before the update works');

my $now = report($updated, ['identities']);
same({ %{$now}{ keys %{$identities} } }, $identities, 'what users build on is kept, and the log is not rewritten',
	'Only admin and internal functions may be dropped, and no step may take longer on a longer log.');
is($session->query(<<~'SQL'), 't|7', "the user's settings are kept");
	SELECT 'autovacuum_freeze_min_age=7' = ANY (reloptions), attstattarget
	FROM pg_class c JOIN pg_attribute ON attrelid = c.oid WHERE c.oid = 'stored_events'::regclass AND attname = 'data'
	SQL

# Setting an option moves it to the end of the list, so all are set in a fresh store's order.
my ($options) = $fresh_schema->{'definitions: stored_events'} =~ /[{](autovacuum.*?)[}]/;
$session->query("ALTER TABLE stored_events SET ($options), ALTER data SET STATISTICS 0");
check_store('updated', $updated);

$session->query('CREATE DATABASE copy');
$session->query("GRANT SELECT ON ALL $_ IN SCHEMA public TO admin") for qw(TABLES SEQUENCES);
is( run_client($updated, qw(pg_dump --username=admin --format=custom), "--file=$folder/new", 'postgres')
	  . run_client($updated, qw(pg_restore --dbname=copy), "$folder/new"),
	'', 'an admin dumps the updated store, and it is restored');
same(report($updated, ['history'], dbname => 'copy'), report($updated, ['history']), 'with its history', '');
same(report($updated, \@SCHEMA, dbname => 'copy'), $fresh_schema, 'and with every right',
	'A GRANT or REVOKE in the update script hides privileges from dumps: use required_levels.');
$session->quit;
$updated->stop;

my $restored = EventStore::Test::Node->new('restored');
$restored->init;
$restored->append_conf('postgresql.conf', $SAMPLE_SETTINGS);
$restored->start;
$restored->session->run("\\i $folder/roles");
is(run_client($restored, qw(pg_restore --jobs=4 --dbname=postgres), "$folder/old"), '', "0.1.0's dump is restored")
  or diag('Dumped tables keep their names and columns, and new columns need defaults.');
check_store('restored', $restored);

# pg_upgrade declares an old store's functions as they are, and fails if the library lacks one.
{
	my $node = start_node('symbols');
	my @symbols = map { slurp_file($_) =~ /'MODULE_PATHNAME', '(\w+)'/g } glob "$ENV{FIRST_RELEASE_SOURCE}/src/*/*.sql";
	my $declarations = join '',
	  map { "CREATE OR REPLACE FUNCTION probe() RETURNS void LANGUAGE c AS '\$libdir/event_store', '$_';" } @symbols;

	ok(@symbols > 50 && eval { $node->query($declarations); 1 }, 'the library has every symbol of 0.1.0') or diag($@);
	$node->stop;
}

done_testing();
