#!/usr/bin/env bash
# make bench: runs the suites named in $B, or all of them. See test/bench/README.md.

# shellcheck source=test/harness/sandbox.sh
source "$(dirname "$0")/sandbox.sh"

# Each peer's own installer fills a database, which the runs copy.
create_peer_templates() {
	DATABASE_NAME=message_db bash "$PEERS/node_modules/@eventide/message-db/database/install.sh"
	createdb emmett
	(cd "$PEERS" && node --input-type=module) <test/bench/peers/emmett_schema.mjs |
		psql --no-psqlrc --quiet --set=ON_ERROR_STOP=1 --dbname=emmett
}

suites=(test/bench/suites/*.pl)
if [[ -n ${B:-} ]]; then
	suites=()
	for name in $B; do
		suites+=("test/bench/suites/$name.pl")
		[[ -e ${suites[-1]} ]] || die "No suite is named $name: see test/bench/suites/."
	done
fi

set_up bench
WEBHOOKS=$(npm_folder test/bench/webhooks/package.json)
export WEBHOOKS
install_peers
cp test/bench/peers/{drive,commands}.mjs "$PEERS"
start_server fsync=on shared_buffers=1GB max_wal_size=8GB checkpoint_timeout=30min max_connections=200
create_peer_templates >/dev/null

echo "$(postgres --version), $(nproc) cores"
status=0
for suite in "${suites[@]}"; do
	TMPDIR=$RUN PG_TEST_TIMEOUT_DEFAULT=900 perl -I test/lib -I test/bench/lib "$suite" || status=1
done
exit "$status"
