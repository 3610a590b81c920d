# Every function and view in the catalog, called as a role that is limited to one tenant.
use strict;
use warnings FATAL => 'all';

use JSON::PP qw(encode_json);
use Test::More;

use EventStore::Test::Sample qw(start_sample sample_calls);

# What a limited role may use must be in one of these lists. All else must be refused to it.
# These take a stream's name, and refuse any but the role's own.
my @NAMING = qw(append append_batch append_if append_streams cancel_timer close_stream followed_version load
  lock_state lock_stream read_stream save_snapshot set_timer state stream_erasures stream_version
  message_store.get_last_stream_message message_store.get_stream_messages message_store.stream_version
  message_store.write_message);

# These show events or streams: the role's own, which the test requires to be among them.
my @SHOWING = qw(dead_letters events export_events failed_event followed_streams pending_erasures read_all
  read_tagged skipped_events state_snapshots streams timers written_event message_store.get_category_messages
  message_store.messages message_store.stream_summary message_store.stream_type_summary
  message_store.type_stream_summary);

# These answer from the role's events without quoting them. Each has a test of its own below.
my @SUMMING = qw(head position_at wait_for message_store.category_type_summary
  message_store.type_category_summary message_store.type_summary);

# These need a grant of their own.
my @SUBSCRIBING = qw(ack extend_lease nack receive);

# These read no event and no stream.
my @NEUTRAL = qw(category cloud_events csv_rows current_key current_tenant deleted delivered_event
  event_types follow from_cloud_event if_in_scope in_scope is_unlimited json_lines make_event
  printed_size protected_fields require require_triggers sign_of_limits tenant to_cloud_event to_event unfollow unwrap
  uuid_or_null wrap message_store.acquire_lock message_store.cardinal_id message_store.category
  message_store.hash_64 message_store.id message_store.is_category message_store.message_store_version);

my ($OWN, $RIVAL, $ABSENT) = qw(account-mine@own account-classified@rival account-absent@rival);

my $node = start_sample('main', allows_streaming => 1);
my %sample = sample_calls($node);
my $admin = $node->session;
$admin->query('\i test/t/140_tenants.sql');
$node->wait_for_query($_) for (
	q{SELECT count(DISTINCT stream) = 2 FROM state_snapshots WHERE stream ~ '^account-(mine|classified)@'},
	q{SELECT status = 'failed' FROM projections WHERE name = 'halted'},
	q{SELECT held_by IS NOT NULL FROM retention_policies WHERE category = 'gauge'},
	q{SELECT every(position >= head()) FROM indexes});
$admin->sqlstate("SELECT append('$RIVAL', 'Met', expected_version => 0)") eq 'VE001' or die "no conflict\n";

my $foreign_names = $admin->query(q{SELECT string_agg(stream, '|') FROM streams WHERE tenant IS DISTINCT FROM 'own'});
my $SECRET = qr/classified|rival|\b(?:$foreign_names)\b/;
my %is_view = map { $_ => 1 } grep { $sample{$_} =~ /^TABLE/ } keys %sample;

# Each object's call, with arguments that point at the stream.
sub calls_on
{
	my ($stream) = @_;
	my $position = $admin->query("SELECT coalesce(max(position), 0) FROM events WHERE stream = '$stream'");
	my $events = qq{[{"stream": "$stream", "type": "Met"}]};
	my %common = (
		(map { $_ => "'$stream'" } qw(stream stream_name key)),
		(map { $_ => $position } qw(position at_position)),
		appends => qq{'[{"stream": "$stream", "events": [{"type": "Met"}]}]'},
		query => q{'[{"tags": ["shared"]}]'},
		projection => q{'balances'},
		category => q{'account'});
	my %special = (
		append_if => { events => "'$events'", query => q{'[{"tags": ["new"]}]'} },
		'message_store.get_category_messages' => { position => 1 });
	my $replacements = encode_json({ map { $_ => { %common, %{ $special{$_} // {} } } } keys %sample });

	return (%sample, map { split /[|]/, $_, 2 } split /\n/,
		$admin->query("SELECT name, sample_call(oid, \$j\$$replacements\$j\$::jsonb->name) FROM store_functions"));
}

my %calls = map { $_ => { calls_on($_) } } $OWN, $RIVAL, $ABSENT;

# All that the client is sent, but for a name that it gave.
sub answer
{
	my ($session, $query, $given) = @_;
	my $result = $session->run("BEGIN; $query;\nROLLBACK");

	$given //= $ABSENT;

	return "$result->{sqlstate} $result->{output} $result->{messages}" =~ s/\Q$given\E/GIVEN/gr;
}

sub names_where
{
	my ($names, $condition) = @_;
	return join ' ', grep { $condition->($_) } sort @{$names};
}

my @all = keys %sample;
my @listed = (@NAMING, @SHOWING, @SUMMING, @SUBSCRIBING, @NEUTRAL);
my %is_listed = map { $_ => 1 } @listed;

is( $admin->query(<<~'SQL'), join("\n", sort @listed), 'each object that a limited role may use has a case');
	SELECT name FROM (
		SELECT name FROM store_functions WHERE has_function_privilege('fixed', oid, 'EXECUTE')
		UNION SELECT name FROM store_relations WHERE has_any_column_privilege('fixed', oid, 'SELECT, INSERT')) usable
	ORDER BY name COLLATE "C"
	SQL
is(names_where(\@SHOWING, sub { answer($admin, $calls{$RIVAL}{ $_[0] }) !~ /classified\@rival/ }),
	'', "an unlimited role sees the other tenant in each that shows any");

# The watcher is a member of pg_monitor too.
for my $role (qw(fixed pool watcher))
{
	my $session = $node->session(user => $role);
	my %got;

	for my $stream (keys %calls)
	{
		$got{$stream}{$_} = answer($session, $calls{$stream}{$_}, $stream eq $OWN ? undef : $stream) for @all;
	}

	# These give back a part of the name.
	$got{$RIVAL}{$_} = $got{$ABSENT}{$_} = '' for qw(tenant message_store.id message_store.cardinal_id);
	is(names_where(\@all, sub { "$got{$OWN}{$_[0]} $got{$RIVAL}{$_[0]} $got{$ABSENT}{$_[0]}" =~ $SECRET }),
		'', "$role: no result or error has another's names or data");
	is(names_where([ @NAMING, @SUBSCRIBING ], sub { $got{$RIVAL}{ $_[0] } !~ /^42501/ }),
		'', "$role: another's stream is refused, and so is a subscription");
	is(names_where([ @NAMING, qw(failed_event written_event) ], sub { $got{$RIVAL}{ $_[0] } ne $got{$ABSENT}{ $_[0] } }),
		'', "$role: in the same words as one that does not exist");
	is(names_where(\@NAMING, sub { $got{$OWN}{ $_[0] } !~ /^00000/ }), '', "$role: its own stream is not");
	is(names_where(\@SHOWING, sub { $got{$OWN}{ $_[0] } !~ /^00000.*mine/s }), '', "$role: it sees what is its own");
	is(names_where(\@all, sub { !$is_listed{ $_[0] } && $got{$OWN}{ $_[0] } !~ /^42501/ }), '', "$role: all else is refused")
	  if $role ne 'watcher';
}

my $fixed = $node->session(user => 'fixed');

# One function for each column, since a whole row would keep the planner from moving the call.
sub spied_on
{
	my ($view) = @_;
	my $name = $sample{$view} =~ s/^TABLE //r;
	my @columns = split /\n/, $admin->query("SELECT quote_ident(attname) FROM pg_attribute WHERE attrelid = '$name'::regclass AND attnum > 0");

	return join ' ', map { answer($fixed, "SELECT count(*) FROM $name WHERE spy(${_}::text)") } @columns;
}

my @showing_views = grep { $is_view{$_} } @SHOWING;
my %spied = map { $_ => spied_on($_) } grep { $is_view{$_} } @listed;
is(names_where([ keys %spied ], sub { $spied{ $_[0] } =~ $SECRET }), '', 'a function in WHERE sees nothing of the others');
is(names_where(\@showing_views, sub { $spied{ $_[0] } !~ /spied .*mine/ }), '', "and does see the role's own");
is(names_where(\@listed, sub { answer($fixed, "EXPLAIN (ANALYZE, VERBOSE) $calls{$OWN}{$_[0]}") =~ $SECRET }),
	'', 'nor does EXPLAIN');
is($fixed->query(q{SELECT count(*) FROM pg_stats WHERE schemaname = 'event_store'}), 0, 'and it has no statistics');

# Each way to narrow the view gives what an unlimited role gets for that tenant, with and without the list.
for my $condition (
	'true', q{tags @> '{shared}'}, q{metadata->>'correlation_id' = 'trip'}, q{type = 'Met'}, q{stream LIKE 'account-%'},
	q{recorded_at > '2020-01-01'}, q{tenant(stream) IN ('own', 'rival')}, qq{stream IN ('$OWN', '$RIVAL')},
	qq{id IN (md5('${OWN}1')::uuid, md5('${RIVAL}1')::uuid)}, q{position IN (SELECT generate_series(head() - 20, head() + 20))})
{
	my $positions = join ',', split /\n/, $fixed->query("SELECT position FROM events WHERE $condition ORDER BY position DESC");
	my $head = $fixed->query('SELECT head()');

	is( $positions || 'none',
		$admin->query(<<~"SQL"), "events WHERE $condition");
			SELECT string_agg(position::text, ',' ORDER BY position DESC) FROM read_all()
			WHERE stream LIKE '%\@own' AND ${\ ($condition =~ s/head[(][)]/$head/gr)}
			SQL
}

my $own_events = q{(SELECT * FROM events WHERE stream LIKE '%@own')};
is( $fixed->query(q{SELECT head(), position_at('infinity'), position_at('-infinity')}),
	$admin->query("SELECT max(position), max(position), 0 FROM $own_events e"), "head and position_at count the role's events");
is( $fixed->query("SELECT sum(message_count), round(sum(percent)) FROM message_store.${_}_summary"),
	$admin->query("SELECT count(*), 100 FROM $own_events e"), "so does ${_}_summary")
  for qw(type category_type type_category);

$fixed->query(<<~"SQL");
	BEGIN;
	INSERT INTO cloud_events SELECT jsonb_build_object(
		'specversion', '1.0', 'id', md5('${RIVAL}1')::uuid, 'source', '$OWN', 'type', 'Clouded')::text
	SQL
is($fixed->query("SELECT id <> md5('${RIVAL}1')::uuid FROM read_stream('$OWN', types => '{Clouded}'); ROLLBACK"),
	't', "a CloudEvent is not compared with another tenant's");
for my $id ("md5('${RIVAL}1')::uuid", "md5('${RIVAL}20')::uuid")
{
	like(answer($fixed, "SELECT append('$OWN', 'Met', id => $id)"), qr/\AVE002(?!.*$SECRET)/s, 'a used id does not say where');
}

my %inserts = (
	events => q{INSERT INTO events (stream, type) VALUES ('%s', 'Met')},
	csv_rows => q{INSERT INTO csv_rows (stream, type, data) VALUES ('%s', 'Met', '{}')},
	json_lines => q{INSERT INTO json_lines VALUES ('{"stream": "%s", "type": "Met"}')},
	cloud_events => q{INSERT INTO cloud_events VALUES ('{"specversion": "1.0", "id": "1", "source": "a", "type": "Met", "subject": "%s"}')},
	copy => qq{COPY events (stream, type) FROM stdin;\n$OWN\tMet\n%s\tMet\n\\.\nSELECT});
is(join(' ', map { substr answer($fixed, sprintf $inserts{$_}, $OWN), 0, 5 } sort keys %inserts),
	join(' ', ('00000') x keys %inserts), "INSERT and COPY take the role's own stream");
is(join(' ', map { substr answer($fixed, sprintf $inserts{$_}, $RIVAL), 0, 5 } sort keys %inserts),
	join(' ', ('42501') x keys %inserts), 'and no other');
like(
	answer($fixed, <<~'SQL'), qr/\A00000.*mine(?!.*$SECRET)/s, "a condition of Message DB's sees the same");
		SET message_store.sql_condition = on;
		SELECT stream_name FROM message_store.get_category_messages('account', condition => 'spy(stream_name)')
		SQL

like(answer($fixed, q{SELECT wait_for('balances')}), qr/\AVE007.*account-parked-mine.*cannot apply/s, 'its own parked key fails wait_for');
like(answer($fixed, q{SELECT wait_for('by_note')}), qr/\AVE007.*parked key "mine"/s, 'also one that is no stream');
like(answer($fixed, q{SELECT wait_for('crews')}), qr/\AVE007.*crew-abroad-mine(?!.*$SECRET)/s, "which does not quote another's event");
like(answer($fixed, q{SELECT wait_for('halted')}), qr/\AVE007.*has failed(?!.*$SECRET)/s, 'nor does a stopped projection');
is(answer($fixed, qq{SELECT wait_for('$_->[0]', key => '$_->[1]')}), '00000  ', "another's key $_->[1] does not")
  for [qw(balances account-parked-classified@rival)], [qw(by_note classified)];
is($node->sqlstate(q{SET sample.tenant = 'nobody'; SELECT wait_for('balances'), wait_for('by_note')}, user => 'pool'),
	'00000', 'nor do all of them');

# Other ways to be that role.
sub all_shown
{
	my ($session, $wrap) = @_;

	$wrap //= sub { "SELECT r::text FROM ($_[0]) r" };
	return join "\n", map { sort split /\n/, $session->query($wrap->($calls{$OWN}{$_})) } @SHOWING;
}

my $shown = all_shown($fixed);
my $switched = $node->session;
$switched->query('SET ROLE fixed');
is(all_shown($switched), $shown, 'SET ROLE');
is(all_shown($node->session(user => 'heir')), $shown, 'an inherited grant');
is(all_shown($admin, sub { "SELECT as_fixed(\$q\$$_[0]\$q\$)" }), $shown, 'SECURITY DEFINER');

my $pool = $node->session(user => 'pool');
my $number = 0;
$pool->query(q{SET plan_cache_mode = force_generic_plan; SET sample.tenant = 'rival'});
for my $name (@SHOWING)
{
	$pool->query('PREPARE s' . $number . " AS SELECT r::text FROM ($calls{$OWN}{$name}) r; EXECUTE s" . $number);
	$number++;
}
$pool->query(q{SET sample.tenant = 'own'});
$number = 0;
is(all_shown($pool, sub { 'EXECUTE s' . $number++ }), $shown, 'statements that were prepared for another tenant');
is( all_shown($pool, sub {
	"BEGIN; SET LOCAL sample.tenant = 'rival'; DECLARE c CURSOR FOR SELECT r::text FROM ($_[0]) r;"
	  . "SET LOCAL sample.tenant = 'own'; FETCH ALL c; COMMIT" }), $shown, 'cursors that were declared for another');
for my $name (qw(events read_all streams))
{
	is( $pool->query(<<~"SQL"), $fixed->query($calls{$OWN}{$name}), "a cursor on $name ends with the tenant that it began with");
		BEGIN; DECLARE c CURSOR FOR $calls{$OWN}{$name};
		FETCH 1 c; SET LOCAL sample.tenant = 'rival'; FETCH ALL c; COMMIT
		SQL
}

$node->wait_for_query('SELECT settled_position = head() FROM marker');
$node->backup('base');
my $standby = EventStore::Test::Node->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
my $reader = $standby->session(user => 'pool');
is(all_shown($reader), $shown, 'a standby');
$admin->query(q{SELECT limit_access('pool', '{crew}')});
$node->wait_for_catchup($standby);
is($reader->query('SELECT DISTINCT category FROM streams'), 'crew', 'where an open session hears of a new limit');

done_testing();
