# The console's screens and actions, in Chromium. The tests themselves are in test/console/pages.js.
use strict;
use warnings FATAL => 'all';

use IPC::Run ();
use JSON::PP qw(encode_json);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

use EventStore::Test qw(start_node);

my $node = start_node();

$node->safe_psql('postgres', slurp_file('test/console/store.sql'));
$node->query("CREATE DATABASE $_") for qw(shop blank);

# The demo of "make console", whose shop must go on trading if a visitor pauses its mailer.
$node->safe_psql('shop', slurp_file('console/demo.sql') . <<~'SQL');
	SELECT shop_tick();
	SELECT shop_tick();
	SELECT event_store.pause('mailer');
	SELECT shop_tick();
	SQL
is($node->query(<<~'SQL', dbname => 'shop'), "\n\nstock-cup|t", 'the demo has a parked key and timers');
	SELECT event_store.wait_for('stock', allow_parked => true);
	SELECT event_store.wait_for('order_process');
	SELECT key, EXISTS (SELECT FROM event_store.timers) FROM event_store.dead_letters;
	SQL

# Under "make sanitize" the server needs the sanitizer preloaded, and Chromium does not work with it.
local $ENV{PG_CTL} = encode_json(
	[   'env', 'LD_PRELOAD=' . ($ENV{LD_PRELOAD} // ''), 'ASAN_OPTIONS=' . ($ENV{ASAN_OPTIONS} // ''),
		'pg_ctl', '--pgdata=' . $node->data_dir, '--log=' . $node->logfile ]);
delete local $ENV{LD_PRELOAD};
local $ENV{ASAN_OPTIONS} = ($ENV{ASAN_OPTIONS} // '') . ':detect_leaks=1';
local @ENV{qw(PGHOST PGPORT PGDATABASE)} = ($node->host, $node->port, 'postgres');

my $has_passed = IPC::Run::run([qw(node --test-reporter=tap test/console/pages.js)], \undef, \my $report);
while ($report =~ /^(not[ ])?ok[ ]\d+[ ]-[ ]([^\n]*)\n(.*?)^[ ]{2}[.]{3}$/gmsx)
{
	my ($has_failed, $name, $details) = ($1, $2, $3);

	ok(!$has_failed, $name) or diag($details);
	note($details =~ /(duration_ms.*)/);
}
ok($has_passed, 'Node.js ends without an error') or note($report);

done_testing();
