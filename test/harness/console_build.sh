# shellcheck shell=bash
# Builds and starts the console, for scripts that have sourced sandbox.sh and made a run folder.

# make_console ARGUMENT...: runs make on a new copy of console/, which leaves the checkout clean.
make_console() (
	require_packages console
	folder=$(mktemp -d)
	trap 'rm -rf "$folder"' EXIT
	cp -R "$CHECKOUT"/{console,.clang-tidy} "$folder"
	make -C "$folder/console" --silent --no-print-directory --always-make --jobs="$(nproc)" "$@" </dev/null >&2
)

# Puts event_store_console first in PATH.
install_console() {
	make_console install PREFIX="$RUN" CC=gcc \
		${SANITIZERS:+"CFLAGS=-O1 -g -fsanitize=$SANITIZERS -fno-sanitize-recover=all -fno-omit-frame-pointer"}
	PATH=$RUN/bin:$PATH
}

# Lets Node.js find Playwright.
install_browser() {
	require_packages browser
	NODE_PATH=$(npm_folder test/console/package.json)/node_modules${NODE_PATH:+:$NODE_PATH}
	export NODE_PATH
}

# Starts a server with the demo's shop, which trades until the server stops.
start_shop() {
	start_server
	createdb shop
	export PGDATABASE=shop
	psql --no-psqlrc --quiet --file=console/demo.sql >/dev/null
	PGAPPNAME=mailer psql --no-psqlrc --quiet &>"$RUN/log/shop.log" --output=/dev/null <<<'SELECT shop_tick() \watch 0.5' &
}
