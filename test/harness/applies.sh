# shellcheck shell=bash
# The tests that cannot run on every server. Nothing else may leave a test out, and CI fails unless
# each of these runs in one of its steps.

# why_not_here TEST: prints the reason if the test does not apply to PG_CONFIG's server.
why_not_here() {
	case $1 in
	*_since_[0-9][0-9])
		(($(postgres_major) >= ${1##*_})) || echo "needs PostgreSQL ${1##*_} or later"
		;;
	*_sharding)
		is_from_debian || echo "needs PL/Proxy, which is packaged only for Debian's PostgreSQL"
		;;
	esac
}
