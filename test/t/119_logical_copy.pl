# The manual's procedure for changing major version by logical replication, under writes.
#
# With OLD_PG, the harness sets OLD_INSTALL to the prefix of the PostgreSQL to copy from.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils qw(run_log);
use Test::More;

use EventStore::Test::Sample qw(start_sample run_sample_file report $SAMPLE_SETTINGS);

my $SETTINGS = "wal_retrieve_retry_interval = 50ms\nmax_worker_processes = 16\nmax_replication_slots = 20\n";
my $APPEND = q{SELECT append('new-1', 'Met')};

my $folder = PostgreSQL::Test::Utils::tempdir();
my $old = start_sample('old', allows_streaming => 'logical', install_path => $ENV{OLD_INSTALL}, settings => $SETTINGS);
my $new = EventStore::Test::Node->new('new');
$new->init;
$new->append_conf('postgresql.conf', $SAMPLE_SETTINGS . $SETTINGS);
$new->start;
note('from ' . join ' to ', map { $_->query('SHOW server_version') } $old, $new);

$old->query(<<~'SQL');
	CREATE FUNCTION bill(e event) RETURNS void LANGUAGE sql
		BEGIN ATOMIC SELECT append('bill-1', 'Billed'); END;
	SELECT create_projection('billing', handler => 'bill', categories => '{sale}');
	CREATE TABLE received (version bigint PRIMARY KEY);
	SELECT create_subscription('sales', categories => '{sale}'), set_archive_policy('bill', '0');
	CREATE PROCEDURE sell() LANGUAGE plpgsql AS $$
	DECLARE
		batch uuid;
	BEGIN
		PERFORM append('sale-1', 'Sold', tags => '{sale}'), append('account-0', 'Paid', '{"amount": 1}');
		COMMIT;
		WITH got AS (SELECT * FROM receive('sales')), kept AS (INSERT INTO received SELECT version FROM got)
		SELECT receipt INTO batch FROM got;
		PERFORM ack(batch) WHERE batch IS NOT NULL;
		COMMIT;
		PERFORM archive(categories => '{sale}'), seal() WHERE stream_version('sale-1') % 10 = 0;
	END $$;
	SELECT format('ALTER TABLE %s REPLICA IDENTITY FULL', oid::regclass) FROM pg_class
	WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND pg_get_replica_identity_index(oid) IS NULL \gexec
	CREATE PUBLICATION everything FOR ALL TABLES;
	CREATE PUBLICATION too_little FOR TABLE stored_events, stored_streams WITH (publish = 'insert')
	SQL

# It sells until the test lets go of a lock.
my ($gate, $writer) = ($old->session, $old->session);
$gate->query('SELECT pg_advisory_lock(1)');
$writer->start(q{DO $$ BEGIN WHILE NOT pg_try_advisory_lock(1) LOOP CALL sell(); PERFORM pg_sleep(0.02); END LOOP; END $$});

sub run_or_die { my (@command) = @_; return run_log(\@command) || die "failed: @command\n" }

my $source = $old->connstr('postgres');
run_or_die(qw(pg_dumpall --roles-only), "--dbname=$source", "--file=$folder/roles");
run_or_die(qw(pg_dump --schema-only --no-publications), "--dbname=$source", "--file=$folder/schema");
$new->session->run("\\i $folder/roles");
$new->query('CREATE DATABASE partial');
$new->query("\\i $folder/schema", dbname => $_) for qw(postgres partial);

sub subscribe
{
	my ($publication, %database) = @_;

	$new->query("CREATE SUBSCRIPTION $publication CONNECTION \$\$$source\$\$ PUBLICATION $publication", %database);
	$new->wait_for_query(q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel}, 't', %database);
	return;
}

subscribe('everything');
my $sales = $new->query(q{SELECT stream_version('sale-1')});
is($new->sqlstate($_), '25006', "the copy refuses: $_")
  for $APPEND, q{SELECT create_subscription('early')}, q{SELECT pause('billing')}, q{SELECT receive('mailer')},
  q{SELECT archive('0')}, q{SELECT forget('user-1', everywhere => true)}, q{SELECT register_event_type('Met', 1)};

# A restart sends a worker to every database, and one that served the copy would get in the subscription's way.
$new->restart;
$new->wait_for_query("SELECT stream_version('sale-1') > $sales + 20");

my $slow = $old->session;
$slow->query(q{BEGIN; SELECT append('slow-1', 'Met')});
my $slow_position = $slow->query(q{SELECT position FROM read_stream('slow-1')});
$new->wait_for_query("SELECT max(position) > $slow_position FROM stored_events");
cmp_ok($new->query('SELECT head()'), '<', $slow_position, "the copy's feed does not pass an open append");
$slow->query('COMMIT');

# This session knows the event types from before the next one.
my $early = $new->session;
$early->query('SELECT count(*) FROM read_all(max_count => 1)');
$old->query(q{SELECT register_event_type('Checked', 1, '$.ok == true')});

# The cut-over.
$gate->quit;
is($writer->finish->{sqlstate}, '00000', 'the original was written to all along');
$old->query('ALTER SYSTEM SET event_store.max_workers = 0; SELECT pg_reload_conf()');
$old->wait_for_query('SELECT workers FROM worker_status', 0);
my $end = $old->query('SELECT pg_current_wal_insert_lsn()');
$old->wait_for_query("SELECT confirmed_flush_lsn >= '$end' FROM pg_replication_slots WHERE slot_name = 'everything'");

my $seal = $old->query(q{BEGIN READ ONLY; SELECT format('%s, %L', position, digest) FROM seal()});
my $cursor = $old->query('SELECT head()');
is_deeply(report($new, ['rows']), report($old, ['rows']), 'both have the same rows');
$new->query('DROP SUBSCRIPTION everything');

$new->wait_for_query('SELECT system_identifier = (pg_control_system()).system_identifier FROM marker');
is($new->query("SELECT * FROM verify($seal) WHERE problem !~ 'deleted|redacted|truncated|not sealed'"), '', 'the original\'s seal holds');
pass('workers start on the copy, unprompted');
is($early->sqlstate(q{SELECT append('new-1', 'Checked')}), $old->sqlstate(q{SELECT append('new-1', 'Checked')}),
	'an open session knows the rules that were replicated');

$new->query(q{SELECT create_projection('newcomer', 'chain', categories => '{sale}')});
$new->query('CALL sell()') for 1 .. 3;
is($new->query("SELECT count(*) FROM read_all($cursor, categories => '{sale}')"), 3, 'an outside cursor misses nothing');
is($new->query(<<~'SQL'), 't|t|t', 'each sale is billed and received once, and the new consumer has an id of its own');
	SELECT FROM wait_for('billing');
	SELECT stream_version('bill-1') = sales, (SELECT count(*) FROM received) = sales,
		(SELECT max(id) FROM consumers) = (SELECT id FROM consumers WHERE name = 'newcomer')
	FROM stream_version('sale-1') sales
	SQL

run_sample_file($new, 'more_work');
is($new->query(<<~'SQL'), 't', 'a read model equals a replay');
	SELECT balance = (SELECT sum((data->>'amount')::int) FROM read_stream(account)) FROM balances WHERE account = 'account-0'
	SQL
is($new->query(q{SELECT * FROM verify() WHERE problem !~ 'deleted|redacted|truncated|not sealed'; SELECT name FROM projections WHERE stale}),
	'', 'the seals hold, and nothing is stale');

subscribe('too_little', dbname => 'partial');
$new->query('DROP SUBSCRIPTION too_little', dbname => 'partial');
like($new->session(dbname => 'partial')->run($APPEND)->{messages}, qr/incomplete copy.*without having copied .*checkpoints/s,
	'a copy of only some tables takes no appends');

done_testing();
