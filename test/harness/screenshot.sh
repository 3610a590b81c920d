#!/usr/bin/env bash
# make screenshot: writes docs/console.png, from the shop that make console shows.

# shellcheck source=test/harness/sandbox.sh
source "$(dirname "$0")/sandbox.sh"
# shellcheck source=test/harness/console_build.sh
source test/harness/console_build.sh

set_up photo
install_console
install_browser
start_shop
node test/console/screenshot.js docs/console.png
echo docs/console.png
