#!/usr/bin/env bash
# make deb: builds Debian's binary packages into $OUT, by default dist/. Needs no server.

# shellcheck source=test/harness/sandbox.sh
source "$(dirname "$0")/sandbox.sh"

# Whoever builds a package maintains it. Debian's tools look in the same places.
maintainer() {
	local address=${DEBEMAIL:-${EMAIL:-$(id -un)@$(uname -n)}}
	[[ $address == *'<'* ]] || address="${DEBFULLNAME:-the event_store authors} <$address>"
	echo "$address"
}

# Turns packaging/debian, in the current folder, into debian.
fill_in_templates() {
	local template
	mv packaging/debian debian
	for template in debian/*.in; do
		MAJOR=$major VERSION=$version MAINTAINER=$(maintainer) \
			DATE=$(date -R ${SOURCE_DATE_EPOCH:+"--date=@$SOURCE_DATE_EPOCH"}) \
			perl -pe 's/@([A-Z]+)@/$ENV{$1}/g' "$template" >"${template%.in}"
	done
	sed -n '/^Permission/,$ { s/^$/./; s/^/ /; p }' LICENSE >>debian/copyright
}

command -v dpkg >/dev/null || die "make deb needs Debian or Ubuntu."
major=${WANTED_MAJOR:-$(postgres_major)}
version=$(extension_version)
if [[ -n $WANTED_MAJOR ]]; then
	PG_CONFIG=/usr/lib/postgresql/$major/bin/pg_config
	has_pg_file --includedir-server postgres.h 2>/dev/null ||
		die "Install postgresql-server-dev-$major first."
fi
require_packages deb console
[[ $("$PG_CONFIG" --bindir) == "/usr/lib/postgresql/$major/bin" ]] ||
	die "A Debian package is for Debian's PostgreSQL, which $PG_CONFIG does not belong to."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/source"
shopt -s nullglob
cp -R Makefile ./*.control ./*.md LICENSE src updates console contrib docs examples packaging "$work/source"
(
	cd "$work/source"
	fill_in_templates
	unset MAKEFLAGS MAKELEVEL
	dpkg-buildpackage --build=binary --no-sign &>../log </dev/null || die "$(<../log)"
)

mkdir -p "${OUT:=dist}"
for package in "$work"/*.deb; do
	cp "$package" "$OUT"
	echo "$OUT/${package##*/}"
done
