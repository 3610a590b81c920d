#!/usr/bin/env bash
# make sanitize: make test, with the library and the console built under AddressSanitizer and UBSan.
# Without $T it runs the regression and isolation tests and the console's. Any report fails the run.

set -euo pipefail
cd "$(dirname "$0")/../.."
shopt -s nullglob

if [[ -z ${T:-} ]]; then
	for file in sql/*.sql test/isolation/specs/*.spec test/t/*_console_*.pl; do
		T+=" $(basename "${file%.*}")"
	done
fi

rm -f results/log/sanitizer.*
status=0
T=$T SANITIZERS=address,undefined bash test/harness/test.sh || status=1
for report in results/log/sanitizer.*; do
	cat "$report"
	status=1
done
exit "$status"
