#!/usr/bin/env bash
# make image: writes an OCI image of the extension alone into $OUT, by default dist/. It has the
# layout that CloudNativePG mounts, /share/extension and /lib, which needs PostgreSQL 18 or later.

# shellcheck source=test/harness/sandbox.sh
source "$(dirname "$0")/sandbox.sh"

OLDEST_IMAGE_MAJOR=18

[[ $PG_CONFIG != pg_config ]] || : "${WANTED_MAJOR:=$OLDEST_IMAGE_MAJOR}"
((${WANTED_MAJOR:-$(postgres_major)} >= OLDEST_IMAGE_MAJOR)) ||
	die "An image is for PostgreSQL $OLDEST_IMAGE_MAJOR or later, which can load extensions from any folder."
choose_postgres
require_packages build image
open_sandbox
BINDIR=$("$PG_CONFIG" --bindir)
version=$(extension_version)
tag=$version-pg$(postgres_major)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The server's own link flags may name folders of this machine, where the image is not going to run.
{
	flock 9
	make_in image install DESTDIR="$work/installed" rpath= LDFLAGS=-Wl,--as-needed,-z,relro
} 9>"$SANDBOX/image.lock"
mkdir -p "$work"/root/{lib,share,licenses/event_store}
cp -R "$work/installed$("$PG_CONFIG" --sharedir)/extension" "$work/root/share"
install --strip "$work/installed$("$PG_CONFIG" --pkglibdir)/event_store.so" "$work/root/lib"
cp LICENSE "$work/root/licenses/event_store"

image=$work/layout:$tag
umoci init --layout "$work/layout"
umoci new --image "$image"
tar -c -f "$work/layer.tar" -C "$work/root" --sort=name --owner=0 --group=0 --numeric-owner --mode=a+rX,go-w \
	lib licenses share
umoci raw add-layer --image "$image" --history.created_by='make image' "$work/layer.tar"
umoci config --image "$image" --no-history --config.label=org.opencontainers.image.title=event_store \
	--config.label="org.opencontainers.image.version=$version" \
	--config.label=org.opencontainers.image.licenses=PostgreSQL
umoci gc --layout "$work/layout"

mkdir -p "${OUT:=dist}"
tar -c -f "$OUT/event_store-$tag.oci.tar" -C "$work/layout" --owner=0 --group=0 --numeric-owner --mode=a+rX \
	oci-layout index.json blobs
echo "$OUT/event_store-$tag.oci.tar"
