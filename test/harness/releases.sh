# shellcheck shell=bash
# shellcheck disable=SC2034 # PG_CONFIG is for the scripts that source this one.
# The PostgreSQL to run on: the system's, another major version, or one with assertions.
# Those that are fetched or built are kept in folders that all of a user's checkouts share.

# Points PG_CONFIG at what $PG and $ASSERT ask for.
choose_postgres() {
	[[ $WANTED_MAJOR =~ ^[0-9]*$ ]] || die "PG is a major version, as in PG=18."
	[[ ${ASSERT:-no} =~ ^(yes|no)$ ]] || die "ASSERT is yes or no."

	if [[ ${ASSERT:-} == yes ]]; then
		require_packages build assert
		use_cached assert "${WANTED_MAJOR:-$(postgres_major)}" build_with_assertions
	elif [[ -n $WANTED_MAJOR ]]; then
		PG_CONFIG=/usr/lib/postgresql/$WANTED_MAJOR/bin/pg_config
		has_pg_file --bindir postgres 2>/dev/null || use_cached conda "$WANTED_MAJOR" fetch_from_conda
	fi
}

# use_cached KIND MAJOR INSTALLER: calls INSTALLER MAJOR PREFIX, unless that has succeeded before.
use_cached() {
	local folder
	folder=$(own_folder "$1-$2")
	{
		flock 9
		if [[ ! -e $folder/complete ]]; then
			"$3" "$2" "$folder/postgres"
			touch "$folder/complete"
		fi
	} 9>"$folder/lock"
	PG_CONFIG=$folder/postgres/bin/pg_config
}

fetch_from_conda() {
	command -v micromamba >/dev/null ||
		die "PG=$1 needs micromamba, to get that PostgreSQL from conda-forge." \
			"If you have one already, set PG_CONFIG to its pg_config instead."
	echo "Installing PostgreSQL $1 from conda-forge" >&2
	conda_create "$2" --override-channels -c conda-forge "postgresql=$1"
}

# conda_create PREFIX ARGUMENT...
conda_create() {
	rm -rf "$1"
	micromamba create --quiet --yes --prefix "$@" </dev/null >&2
}

# fetch_debian_source PACKAGE: unpacks its upstream source into the current folder. apt gets source
# lists of its own, made from the system's entries that offer the package, which stay as they are.
fetch_debian_source() {
	local file options=(-qq -o APT::Sandbox::User="$(id -un)" -o Dir::Etc::SourceList=/dev/null
		-o Dir::Etc::SourceParts="$PWD/apt/sources" -o Dir::State::Lists="$PWD/apt/lists"
		-o Dir::Cache="$PWD/apt/cache")

	mkdir -p apt/{sources,lists/partial,cache}
	[[ -n $(apt-cache madison "$1") ]] || update_package_lists
	while read -r file; do
		sed -E 's/^deb /deb-src /; s/^Types:.*/Types: deb-src/' "$file" >"apt/sources/${file##*/}"
	done < <(apt-cache madison "$1" | awk '{ print $5 }' |
		grep -lsFf - /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources})

	apt-get "${options[@]}" update </dev/null
	apt-get "${options[@]}" source --download-only "$1" </dev/null ||
		die "ASSERT=yes needs the source package $1, which apt could not fetch."
	tar -x --strip-components=1 -f "$1"_*.orig.tar.*[z2]
}

build_with_assertions() (
	local source=${2%/*}/source
	command -v apt-get >/dev/null ||
		die "ASSERT=yes needs Debian or Ubuntu." \
			"Elsewhere, set PG_CONFIG to a PostgreSQL configured with --enable-cassert."

	echo "Building PostgreSQL $1 with assertions, which takes a few minutes" >&2
	rm -rf "$source" "$2"
	mkdir "$source"
	cd "$source" || exit
	fetch_debian_source "postgresql-$1" >&2

	# PostgreSQL's makefiles generate their headers only when they are the outermost make.
	unset MAKEFLAGS MAKELEVEL
	{
		./configure --prefix="$2" --enable-cassert --with-icu --with-libxml --with-lz4 \
			--with-openssl --with-zstd --without-readline CFLAGS=-O1 &&
			make --jobs="$(nproc)" world-bin && make install-world-bin
	} &>build.log </dev/null || die "$(tail -n 30 build.log)"
	rm -rf "$source"
)
