#!/usr/bin/env bash
# make imagecheck: unpacks what make image writes, and runs the first examples on a PostgreSQL 18
# that has no copy of the extension, and is pointed at the image as CloudNativePG would point it.

# shellcheck source=test/harness/sandbox.sh
source "$(dirname "$0")/sandbox.sh"

[[ $PG_CONFIG != pg_config ]] || : "${WANTED_MAJOR:=18}"
choose_postgres
require_packages build test image
open_sandbox
begin_run
export PG_CONFIG

archive=$(OUT=$RUN bash test/harness/image.sh)
mkdir "$RUN/layout"
tar -x -f "$archive" -C "$RUN/layout"
mount=$RUN/mount
umoci raw unpack --rootless --image "$RUN/layout:$(extension_version)-pg$(postgres_major)" "$mount"

[[ $(cd "$mount" && echo *) == 'lib licenses share' ]] || die "The image holds more than the extension."
[[ $(readelf --dynamic "$mount/lib/event_store.so") != *PATH* ]] ||
	die "The library looks for others in a folder of this machine."

SANDBOX=$RUN IN_PLACE=no copy_postgres
PATH=$BINDIR:$PATH
rm -f "$(pg_config --sharedir)"/extension/event_store* "$(pg_config --pkglibdir)"/event_store*
start_server "extension_control_path=\$system:$mount/share" "dynamic_library_path=\$libdir:$mount/lib"
for page in README.md docs/installing.md; do
	createdb "$page"
	PGDATABASE=$page prove -I test/lib test/harness/example.pl :: "$page"
done
psql --no-psqlrc --quiet --command='CREATE EXTENSION event_store_message_db CASCADE' README.md
echo "ok      loaded from ${archive##*/}"
