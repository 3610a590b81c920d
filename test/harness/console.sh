#!/usr/bin/env bash
# make console: the console, on a throwaway server with a shop that keeps trading. $PORT is its port.

# shellcheck source=test/harness/sandbox.sh
source "$(dirname "$0")/sandbox.sh"
# shellcheck source=test/harness/console_build.sh
source test/harness/console_build.sh

set_up
install_console
start_shop
echo 'Open this address. Ctrl-C ends the console, the server and its data.' >&2
event_store_console --port "${PORT:-0}" --allow-changes </dev/null &
console=$!
trap 'kill "$console" 2>/dev/null || true; end_run' EXIT
wait "$console"
