# The console's program: its options, whom it answers, and what it lets them run.
use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use IO::Socket::INET;
use IPC::Run ();
use JSON::PP qw(decode_json);
use Test::More;

use EventStore::Test qw(start_node wait_until);

my $node = start_node();
my $session = $node->session;

local @ENV{qw(PGHOST PGPORT PGDATABASE)} = ($node->host, $node->port, 'postgres');

# For "make sanitize": unlike the server and psql, the console frees all that it allocates.
my @program =
  ('env', 'LD_PRELOAD=', 'ASAN_OPTIONS=' . ($ENV{ASAN_OPTIONS} // '') . ':detect_leaks=1', 'event_store_console');

sub start_console
{
	my (@options) = @_;
	my $output = '';
	my $process = IPC::Run::start([ @program, '--port', 0, @options ], \undef, \$output);

	wait_until('the console prints a line', sub { $process->pump_nb; $output =~ /\n/ });
	my ($port, $token) = $output =~ m{\Ahttp://127[.]0[.]0[.]1:(\d+)/([0-9a-f]{32})/\n}
	  or croak("not an address: $output");
	return { process => $process, port => $port, token => $token };
}

sub is_running
{
	my ($console) = @_;

	$console->{process}->pump_nb;
	return $console->{process}->pumpable;
}

sub stop_console
{
	my ($console) = @_;

	$console->{process}->signal('TERM');
	return ok($console->{process}->finish, 'the console ends cleanly');
}

# A path with no slash in front is below the token. Other options than "method" are headers.
sub send_request
{
	my ($console, $path, %options) = @_;
	my $method = delete $options{method} // 'GET';
	my %headers = (Host => "127.0.0.1:$console->{port}", Connection => 'close', %options);
	my $socket = IO::Socket::INET->new("127.0.0.1:$console->{port}") or croak("cannot connect: $!");

	$path = "/$console->{token}/$path" if $path !~ m{^/};
	print {$socket} "$method $path HTTP/1.1\r\n", (map { "$_: $headers{$_}\r\n" } keys %headers), "\r\n";
	return $socket;
}

sub request
{
	my (@arguments) = @_;
	my $socket = send_request(@arguments);
	my ($head, $body) = split /\r\n\r\n/, do { local $/ = undef; <$socket> }, 2;

	return { status => (split /[ ]/, $head)[1], head => $head, body => $body };
}

sub status_of
{
	my (@arguments) = @_;
	return request(@arguments)->{status};
}

sub json_of
{
	my (@arguments) = @_;
	return decode_json(request(@arguments)->{body});
}

$session->query(<<~'SQL');
	SELECT event_store.append('a-1', 'Opened'), event_store.create_subscription('mailer');
	CREATE FUNCTION slow(s jsonb, e event_store.event) RETURNS jsonb LANGUAGE plpgsql
		AS $$ BEGIN PERFORM pg_sleep(3600); RETURN '{}'; END $$;
	SELECT event_store.create_projection('slow', reducer => 'slow', mode => 'live');
	CREATE FUNCTION mode(s jsonb, e event_store.event) RETURNS jsonb
		RETURN jsonb_build_array(current_setting('transaction_read_only'));
	SELECT event_store.create_projection('mode', reducer => 'mode', mode => 'live');
	SQL

my $reader = start_console('--timeout', 3600);
my $changer = start_console('--allow-changes', '--timeout', 1);
my $status = q{SELECT status FROM event_store.subscriptions};
my $sleepers = q{SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'};

for (
	[ [ '--port', 'http' ], 2, qr/--port must be from 0 to 65535, not "http"/ ],
	[ [ '--timeout', 0 ], 2, qr/--timeout must be from 1/ ],
	[ [qw(one two)], 2, qr/^Usage:/ ],
	[ ['--help'], 0, qr/^Usage:/ ],
	[ ['absent'], 1, qr/database "absent" does not exist/ ],
	[ ['colour=red'], 1, qr/invalid connection option "colour"/ ],
	[ [ '--port', $reader->{port} ], 1, qr/could not listen on port \d+.*\nChoose another/ ])
{
	my ($options, $exit_status, $message) = @{$_};

	IPC::Run::run([ @program, @{$options} ], '<', \undef, '>&', \my $output);
	is($? >> 8, $exit_status, "@{$options}: the exit status");
	like($output, $message, 'and the message');
}

my $hex_port = sprintf '%04X', $reader->{port};
is_deeply([ PostgreSQL::Test::Utils::slurp_file('/proc/net/tcp') =~ /(\w+):$hex_port 0+:0000 0A/g ],
	['0100007F'], 'it listens on loopback alone');

my $page = request($reader, '');
like($page->{body}, qr/<title>event_store/, 'the address gives the page');
like($page->{head}, qr/^Content-Security-Policy: default-src 'none'; script-src 'self';/m, 'under a policy');
is(status_of($reader, $_), 403, "$_ lacks the token")
  for '/', '/queries/health', "/$changer->{token}/", '/' . substr($reader->{token}, 1) . '/';
is(status_of($reader, '', Host => $_), 403, "Host $_ is refused") for qw(example.com localhost.example.com);
is(status_of($reader, '', Host => 'localhost:9000'), 200, 'a tunnel may end on another port');
is(status_of($changer, 'actions/pause?name=mailer', method => 'POST', Origin => $_), 403, "Origin $_ is refused")
  for 'null', 'http://example.com', "http://127.0.0.1:$reader->{port}";
is(status_of($reader, $_), 404, "there is no $_") for qw(queries/absent ../queries/health.sql screens);

is(status_of($reader, 'actions/pause?name=mailer', method => 'POST'), 403, 'a change needs the flag');
like(request($changer, 'actions/pause?name=mailer')->{body}, qr/^SELECT event_store.pause/, 'GET shows the SQL');
is(status_of($changer, 'actions/pause?name=mailer', method => 'PUT'), 405, 'PUT is refused');
is(status_of($changer, 'actions/pause?name=mailer%00x', method => 'POST'), 400, 'and so is a zero byte');
is($session->query($status), 'running', 'none of these has changed anything');
is(status_of($changer, 'actions/pause?name=mailer', method => 'POST'), 200, 'POST runs it');
is($session->query($status), 'paused', 'and commits');

is(json_of($_, 'queries/state?projection=mode&name=a-1')->[0]{state}, '["on"]', 'queries are read-only')
  for $reader, $changer;
is(json_of($reader, 'queries/stream?name=a-1')->[0]{version}, 1, 'a parameter finds its stream');
is_deeply(json_of($reader, q{queries/stream?name=a-1'%20OR%20''='}), [], 'and a quote is part of the name');
is(json_of($reader, 'queries/event?position=%22x%0A')->{message},
	qq{invalid input syntax for type bigint: "\"x\n"}, 'an error is JSON, whatever it quotes');
is(json_of($reader, 'queries/stream?name=%FF')->{sqlstate}, '22021', 'a name must be UTF-8');

is(json_of($changer, 'queries/state?projection=slow&name=a-1')->{sqlstate}, '57014', 'statements time out');

my @waiting = map { send_request($reader, 'queries/state?projection=slow&name=a-1') } 1 .. 6;
$node->wait_for_query($sleepers, 4);
close $_ for @waiting;
is(status_of($reader, 'queries/session'), 200, 'queries that nobody waits for give their connections back');
$node->wait_for_query($sleepers, 0);

my $patient = start_console('--allow-changes', '--timeout', 3600);
$session->query(q{BEGIN; SELECT event_store.resume('mailer')});
my $blocked = send_request($patient, 'actions/pause?name=mailer', method => 'POST');
$node->wait_for_query(q{SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query ~ 'pause[(]'}, 1);
$patient->{process}->signal('TERM');
is(scalar <$blocked>, undef, 'a console that is told to end hangs up');
ok(is_running($patient), 'but waits for its action');
$patient->{process}->signal('TERM');
wait_until('a second signal ends it', sub { !is_running($patient) });
$session->query('ROLLBACK');

stop_console($changer);
$node->stop;
is(status_of($reader, 'queries/session'), 503, 'a database that is down is reported');
my $early = start_console();
$node->start;
is(status_of($_, 'queries/stream?name=a-1'), 200, 'and found when it is back') for $reader, $early;
stop_console($early);

my $unfinished = send_request($reader, 'queries/state?projection=slow&name=a-1');
$node->wait_for_query($sleepers, 1);
stop_console($reader);
$node->wait_for_query($sleepers, 0);

done_testing();
