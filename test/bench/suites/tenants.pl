# What limits cost, and one tenant among many. EVENTS sets the size of the large log.
use strict;
use warnings FATAL => 'all';

use Time::HiRes qw(sleep);

use Bench qw(compare each_of expect run_seconds seconds_taken);
use Bench::Database;
use Bench::Workload qw(payload);

my $LARGE = $ENV{EVENTS} // 5_000_000;
my $TENANTS = 1000;
my $PAYLOAD = payload();

# Roles belong to the server. The last two are in a store that has neither tenants nor limits.
my %ROLES = (
	'unlimited' => 'bench_unlimited',
	'categories' => 'bench_categories',
	'tenant' => 'bench_tenant',
	'tenant_from' => 'bench_pooled',
	'no limits in the store' => 'bench_plain',
	'superuser' => undef);
my @CONTENDERS = ('unlimited', 'categories', 'tenant', 'tenant_from', 'no limits in the store', 'superuser');

Bench::Database->new('event_store')->query(join '', map { "CREATE ROLE $_ LOGIN;" } grep { defined } values %ROLES);

sub new_store
{
	my ($has_limits) = @_;
	my $database = Bench::Database->new('event_store');

	$database->query(q{SELECT event_store.grant_access('bench_plain', 'write')});
	$database->query(<<~'SQL') if $has_limits;
		SET search_path = public, event_store;
		CREATE FUNCTION chosen() RETURNS text LANGUAGE sql STABLE RETURN current_setting('app.tenant', true);
		SELECT format('ALTER ROLE bench_pooled IN DATABASE %I SET app.tenant = t7', current_database()) \gexec
		SELECT enable_tenants(), limit_access('bench_categories', '{account}'), limit_access('bench_tenant', tenant => 't7'),
			limit_access('bench_pooled', tenant_from => 'chosen');
		SELECT grant_access(role, 'write') FROM unnest('{bench_unlimited, bench_categories, bench_tenant, bench_pooled}'::regrole[]) role
		SQL
	return $database;
}

sub has_limits
{
	my ($name) = @_;
	return $name !~ /^(?:no limits|superuser)/;
}

sub as_role
{
	my ($name, $work) = @_;

	local $ENV{PGUSER} = $ROLES{$name} // $ENV{PGUSER};
	return $work->();
}

sub pgbench_as
{
	my ($name, $database, $script, %options) = @_;
	return as_role($name, sub { $database->pgbench($script, seconds => run_seconds(), %options) });
}

my @TARGETS = (
	(map { { of => $_, to => 'unlimited', at_least => 0.9 } } qw(categories tenant tenant_from)),
	{ of => 'no limits in the store', to => 'superuser' });

# Without the wait for the disk, which would hide the cost.
compare('Single appends, not durable, 1 client',
	unit => 'events/s at the median latency',
	contenders => each_of(
		\@CONTENDERS,
		sub {
			my ($name) = @_;
			my $database = new_store(has_limits($name));
			my ($calls, $rate) = pgbench_as($name, $database, <<~'SCRIPT', durable => 0, median => 1, variables => { data => $PAYLOAD });
				\set n random(1, 1000)
				SELECT event_store.append('account-' || :n || '@t7', 'Deposited', :data)
				SCRIPT

			expect('events stored', $database->event_count, $calls);
			return $rate;
		}),
	targets => \@TARGETS);

my %small;

compare('Read a stream of 10 events, 1 client',
	unit => 'reads/s at the median latency',
	contenders => each_of(
		\@CONTENDERS,
		sub {
			my ($name) = @_;
			my $database = $small{ has_limits($name) } //= do
			{
				my $store = new_store(has_limits($name));

				$store->query(<<~"SQL");
					INSERT INTO event_store.events (stream, type, data)
					SELECT 'account-' || n % 1000 || '\@t7', 'Deposited', '$PAYLOAD' FROM generate_series(1, 10000) n
					SQL
				$store->settle;
				$store;
			};

			expect('events read',
				as_role($name, sub { $database->query(q{SELECT count(*) FROM event_store.read_stream('account-1@t7')}) }), 10);
			return (pgbench_as($name, $database, <<~'SCRIPT', median => 1))[1];
				\set n random(0, 999)
				SELECT * FROM event_store.read_stream('account-' || :n || '@t7')
				SCRIPT
		}),
	targets => \@TARGETS);
undef %small;

# Tenants take turns, so no two of a tenant's events share a page. Each stream has ten events.
sub large_store
{
	my ($count) = @_;
	my $database = new_store(1);
	my $session = $database->session;

	for (my $first = 0; $first < $count; $first += 500_000)
	{
		$session->query(<<~"SQL");
			INSERT INTO event_store.events (stream, type, data)
			SELECT 'account-' || n / $TENANTS / 10 || '\@t' || n % $TENANTS, 'Deposited', '$PAYLOAD'
			FROM generate_series($first, least($first + 500000, $count) - 1) n
			SQL
	}
	sleep 0.1 until $session->query(<<~'SQL') eq 't';
		SELECT count(*) = 3 AND min(position) > event_store.head() - 256 FROM event_store.position_lists
		SQL
	$database->settle;
	return $database;
}

my %large;

sub large
{
	my ($count) = @_;
	return $large{$count} //= large_store($count);
}

for my $page (100, 1000)
{
	next if $page * $TENANTS > $LARGE / 2;
	compare("A page of $page from the feed, $TENANTS tenants, $LARGE events",
		unit => 'ms',
		contenders => each_of(
			[qw(unlimited tenant_from)],
			sub {
				my ($name) = @_;
				my $database = large($LARGE);
				my $first = $database->query('SELECT position FROM event_store.read_all(0, 1)');
				my $last = $first + $LARGE - ($page + 1) * $TENANTS;

				expect('events read',
					as_role($name, sub { $database->query("SELECT count(*) FROM event_store.read_all($last, $page)") }), $page);

				# Any of the tenants, so that the pages which one of them needs do not stay in the caches.
				return 1000 / (pgbench_as($name, $database, <<~"SCRIPT"))[1];
					\\set after random($first, $last)
					\\set tenant random(0, $TENANTS - 1)
					SELECT e.* FROM set_config('app.tenant', 't' || :tenant, true) t,
						event_store.read_all(:after::bigint + 0 * length(t), $page) e
					SCRIPT
			}),
		targets => [ { of => 'tenant_from', to => 'unlimited', at_most => 3 } ]);
}

my $last_tenant = 100;

# The statements of docs/access.md. Each run takes another tenant.
my %STATEMENTS = (
	Export => q{SELECT count(e::text) FROM event_store.events e WHERE event_store.tenant(stream) = '%s'},
	Delete => q{SELECT 10 * count(event_store.delete_stream(stream)) FROM event_store.streams WHERE tenant = '%s' AND status <> 'deleted'});

for my $job (qw(Export Delete))
{
	compare("$job one of $TENANTS tenants",
		unit => 'microseconds an event',
		contenders => each_of(
			[ map { "of $_ events" } $LARGE / 10, $LARGE ],
			sub {
				my ($count) = $_[0] =~ /(\d+)/;
				my $session = large($count)->session;
				my $statement = sprintf $STATEMENTS{$job}, 't' . ++$last_tenant;

				return 1e6 * seconds_taken(sub { expect('events', $session->query($statement), $count / $TENANTS) })
				  / ($count / $TENANTS);
			}),
		targets => [ { of => "of $LARGE events", to => 'of ' . $LARGE / 10 . ' events', at_most => 2 } ]);
}
undef %large;
