#!/usr/bin/env bash
# make bench: runs the suites named in $B, or all of them. See test/bench/README.md.

# shellcheck source=test/harness/sandbox.sh
source "$(dirname "$0")/sandbox.sh"
# shellcheck source=test/harness/first_release.sh
source test/harness/first_release.sh

# Each peer's own installer fills a database, which the runs copy.
create_peer_templates() {
	DATABASE_NAME=message_db bash "$PEERS/node_modules/@eventide/message-db/database/install.sh"
	createdb emmett
	(cd "$PEERS" && node --input-type=module) <test/bench/peers/emmett_schema.mjs |
		psql --no-psqlrc --quiet --set=ON_ERROR_STOP=1 --dbname=emmett
}

# start_bench_server FOLDER_OF_PROGRAMS NAME
start_bench_server() {
	local PATH=$1:$PATH RUN=$RUN/$2

	mkdir "$RUN"
	ln -s ../log "$RUN/log"
	chown --reference="$RUN/.." "$RUN"
	start_server fsync=on shared_buffers=1GB max_wal_size=8GB checkpoint_timeout=30min max_connections=200
	create_peer_templates >/dev/null
}

run_suite() {
	TMPDIR=$RUN PG_TEST_TIMEOUT_DEFAULT=900 perl -I test/lib -I test/bench/lib "$@"
}

set_up bench
folder=test/bench/suites
if [[ ${BESIDE:-} == yes ]]; then
	install_first_release
	folder=${FIRST_RELEASE_SOURCE:?BESIDE needs a full clone}/$folder
fi

suites=("$folder"/*.pl)
if [[ -n ${B:-} ]]; then
	suites=()
	for name in $B; do
		suites+=("$folder/$name.pl")
		[[ -e ${suites[-1]} ]] || die "No suite is named $name: see $folder/."
	done
fi

WEBHOOKS=$(npm_folder test/bench/webhooks/package.json)
export WEBHOOKS
install_peers
cp test/bench/peers/{drive,commands}.mjs "$PEERS"
[[ ${BESIDE:-} != yes ]] || start_bench_server "$FIRST_RELEASE_INSTALL/bin" old
start_bench_server "$BINDIR" new

echo "$(postgres --version), $(nproc) cores"
status=0
for suite in "${suites[@]}"; do
	if [[ ${BESIDE:-} == yes ]]; then
		run_suite test/bench/beside.pl "$suite" "$RUN/old" "$RUN/new" || status=1
	else
		run_suite "$suite" || status=1
	fi
done
exit "$status"
