#!/usr/bin/env bash
# make format: lays out the C sources.

# shellcheck source=test/harness/sandbox.sh
source "$(dirname "$0")/sandbox.sh"

require_packages format
find src console -name '*.[ch]' ! -name embedded.c -exec clang-format-22 -i {} +
