#!/usr/bin/env bash
# make screentimes: times the console's screens in Chromium, on a store of $EVENTS events.

# shellcheck source=test/harness/sandbox.sh
source "$(dirname "$0")/sandbox.sh"
# shellcheck source=test/harness/console_build.sh
source test/harness/console_build.sh

set_up
install_console
install_browser
start_server shared_buffers=2GB max_wal_size=8GB
psql --no-psqlrc --quiet --set=events="${EVENTS:-20000000}" --file=test/console/large_store.sql >/dev/null
node test/console/screen_times.js
