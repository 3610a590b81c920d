# health() names each kind of trouble to pg_monitor, and its command is the cure.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

use EventStore::Test qw(start_node wait_until);
use EventStore::Test::Health qw(cures finds);

my $node = start_node('main', allows_streaming => 1, settings => <<~'CONF');
	search_path = 'public, event_store'
	max_logical_replication_workers = 0
	CONF
$node->query(<<~'SQL');
	CREATE ROLE watcher LOGIN IN ROLE pg_monitor;
	CREATE TABLE mended ();
	CREATE FUNCTION fold(s jsonb, e event) RETURNS jsonb LANGUAGE plpgsql AS $$
	BEGIN
		IF e.type <> 'Good' AND NOT EXISTS (TABLE mended) THEN
			RAISE 'cannot fold %', e.data USING ERRCODE = e.type;
		END IF;
		RETURN s;
	END $$;
	SQL
my $admin = $node->session;
my $watcher = $node->session(user => 'watcher');

sub break_with
{
	my ($stream, $sqlstate) = @_;

	$admin->query(qq{DELETE FROM mended; SELECT append('$stream-secret', '$sqlstate', '{"a": "secret"}')});
	return;
}

sub allow_workers
{
	my ($count) = @_;

	$admin->query("ALTER SYSTEM SET event_store.max_workers = $count; SELECT pg_reload_conf()");
	$node->wait_for_query('SELECT workers FROM worker_status', 0) if $count == 0;
	return;
}
my $MEND = 'INSERT INTO mended DEFAULT VALUES;';

# With no patience, a launcher or a worker that is still starting is a finding.
$node->wait_for_query(q{SELECT * FROM health('0')}, '', user => 'watcher');
pass('a new store is healthy');
is($watcher->sqlstate('SELECT health(NULL)'), '22004', 'a null patience');
is($watcher->sqlstate(q{SELECT health('-1s')}), '22023', 'a negative one');
$admin->query(<<~'SQL');
	SELECT create_projection('it''s %s', 'fold', categories => '{a}');
	SELECT create_projection('strict', 'fold', categories => '{b}', on_error => 'stop');
	SQL

my $holder = $node->session;
$holder->query(q{SET application_name = 'billing'; BEGIN; SELECT append('a-secret', 'Good')});
$admin->query(q{SELECT append('a-2', 'Good')});
is($watcher->query('SELECT * FROM health()'), '', 'a moment of delay is no finding');
finds($node, 'lag', words => qr/^it's %s: projection is 1 event and/);
cures($node, 'feed_held', words => qr/process ${\ $holder->pid} .*"billing", idle in transaction/);

break_with('a', '22012');
cures($node, 'parked_keys', words => qr/has 1 key parked/, first => $MEND);

break_with('b', '22012');
finds($node, 'failed', user => 'watcher',
	words => qr/^strict: projection has stopped with SQLSTATE 22012 at position \d+$/);
like($admin->query('SELECT problem, advice FROM health()'),
	qr/cannot fold.*secret.*skip[(]'strict', \d+[)]/, 'a reader of events gets the error too');
cures($node, 'failed', first => $MEND);

break_with('a', '53100');
cures($node, 'retrying', words => qr/SQLSTATE 53100/, first => $MEND);

$admin->query(q{SELECT wait_for('it''s %s'); SELECT pause('it''s %s')});
cures($node, 'paused', words => qr/is paused, 0 events/);

$admin->query(q{SELECT drop_projection('strict')});
$admin->query('CREATE OR REPLACE FUNCTION fold(s jsonb, e event) RETURNS jsonb RETURN s');
allow_workers(0);
cures($node, 'stale', words => qr/may differ from a replay/);
cures($node, 'rebuilding', words => qr/is being rebuilt/,
	first => sub { cures($node, 'no_worker', words => qr/event_store.max_workers is 0/) });

allow_workers(0);
$admin->query(q{SELECT append('a-secret', 'Good')});
cures($node, 'lag', words => qr/projection is 1 event and/);
allow_workers(2);

$admin->query(q{SELECT create_subscription('mail', '{m}'), append('m-secret', 'Good')});
cures($node, 'lag', words => qr/^mail: subscription is 1 event .* nobody is receiving/, then => sub {
	$admin->query(q{SET application_name = 'mailer'; SELECT receive('mail', lease => '10ms')});
	cures($node, 'lease_expired', words => qr/1 expired leases, last held by mailer/, then => sub {
		wait_until('it is delivered again', sub { $admin->query(q{SELECT 1, ack(receipt) FROM receive('mail')}) });
	});
});

$admin->query(<<~'SQL');
	INSERT INTO events (stream, type, recorded_at) VALUES ('old-secret', 'Good', '2001-01-01');
	SET allow_system_table_mods = on;
	ALTER TABLE event_store.stored_archive_policies ADD CONSTRAINT broken CHECK (archived_events = 0 AND NOT isfinite(rests_until));
	SELECT set_archive_policy('old', '1 day');
	SQL
cures($node, 'job_failing', words => qr/"archiving" has failed .* SQLSTATE 23514/,
	first => sub { cures($node, 'archive_behind', words => qr/^old: the archive policy is/) },
	then => 'ALTER TABLE event_store.stored_archive_policies DROP CONSTRAINT broken');

$admin->query('ALTER TABLE stored_events DISABLE TRIGGER ALL');
cures($node, 'trigger_disabled', words => qr/^stored_events: trigger append_only/);

# One damaged segment, which a consumer has yet to read.
my $FLIP_A_BYTE = <<~'SQL';
	BEGIN;
	ALTER TABLE archived_segments DISABLE TRIGGER append_only;
	UPDATE archived_segments SET body = set_byte(body, 20, get_byte(body, 20) # 255);
	ALTER TABLE archived_segments ENABLE ALWAYS TRIGGER append_only;
	COMMIT;
	SQL
$admin->query(q{SELECT create_subscription('late', '{old}');} . $FLIP_A_BYTE);
is($node->query('SELECT name, lag_events FROM subscriptions ORDER BY 1', user => 'watcher'),
	"late|\nmail|0", 'damage hides only the lag that it touches');
cures($node, 'lag_unknown', words => qr/^late: subscription/, then => $FLIP_A_BYTE);
$admin->query(q{SELECT drop_subscription('late')});

$admin->query(q{SELECT pause('mail'); REVOKE SELECT ON leases FROM pg_monitor});
is($watcher->query(q{SELECT finding FROM health()}), "check_failed\npaused", 'a failed check hides no other');
cures($node, 'check_failed', user => 'watcher', words => qr/lease_findings failed with SQLSTATE 42501$/,
	first => q{SELECT revoke_access('pg_monitor'), resume('mail')});

$holder = $node->session;
$holder->query('BEGIN; LOCK event_store.stored_events');
cures($node, 'locked', words => qr/process ${\ $holder->pid}$/);
$node->wait_for_query(q{SELECT string_agg(problem, '; ') FROM health('0')}, '');

$admin->query('CREATE DATABASE restored');
my $dump = $node->basedir . '/dump';
$node->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", 'postgres' ], 'dump');
$node->command_ok([ 'pg_restore', '--dbname=restored', $dump ], 'restore');
cures($node, 'restored', words => qr/was restored/, dbname => 'restored');

$node->backup('base');
my $standby = EventStore::Test::Node->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
$standby->wait_for_query(q{SELECT count(*) FROM health('0')}, 0, user => 'watcher');
$holder = $node->session;
$holder->query(q{BEGIN; SELECT append('x-1', 'Good')});
$admin->query(q{SELECT append('x-2', 'Good'), pause('mail')});
finds($standby, 'paused', words => qr/^mail/);
is($standby->query('SELECT appends, live_bytes > 0 FROM stats', user => 'watcher'), '0|t', 'stats on a standby');
cures($standby, 'standby_feed_behind', words => qr/standby's feed ends at/,
	then => sub { $holder->query(q{ROLLBACK; SELECT resume('mail')}) });
$standby->stop;

# The launcher takes the only slot, and then there is none even for it.
sub restart_with_slots
{
	my ($slots) = @_;

	$node->query("ALTER SYSTEM SET max_worker_processes = $slots");
	$node->restart;
	$node->query(q{SELECT append('a-3', 'Good')});
	return;
}
restart_with_slots(1);
cures($node, 'no_worker', words => qr/none could start/, then => sub { $node->restart });
restart_with_slots(0);
cures($node, 'no_launcher', words => qr/launcher is not running/, then => sub { $node->restart });
$node->wait_for_query(q{SELECT string_agg(problem, '; ') FROM health('0')}, '');

my @declared;
for my $check (split /\n/, $node->query(<<~'SQL'))
	SELECT proname, obj_description(oid, 'pg_proc') FROM pg_proc
	WHERE prorettype = 'finding'::regtype AND proname <> 'health'
	SQL
{
	like($check, qr/^(\w+_findings|run_check)[|]internal: finds \w+(, \w+)*$/, 'a check lists its findings');
	push @declared, split /, /, $check =~ s/.*finds //r;
}
my @documented = slurp_file('docs/monitoring.md') =~ /^### `(\w+)`$/gm;
my @cured = map { slurp_file($_) =~ /\bcures[(]\s*\$\w+,\s*'(\w+)'/g } glob 'test/t/*.pl';
my %declared = map { $_ => 1 } @declared;
is_deeply({ map { $_ => 1 } @documented }, \%declared, 'the runbook has an entry for each finding');
is_deeply({ map { $_ => 1 } @cured }, \%declared, 'and some test cures each');

done_testing();
