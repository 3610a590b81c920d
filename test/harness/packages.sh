# shellcheck shell=bash
# What each job needs, and how to get it without disturbing the system's PostgreSQL.

PG_CONFIG=${PG_CONFIG:-pg_config}
OLDEST_MAJOR=15

# Debian's own interpreter, since no other finds Debian's modules.
export PYTHON=${PYTHON:-/usr/bin/python3}

# The job, the Debian package (@ is PostgreSQL's major version), and a command that finds it.
PACKAGES='
build   make                            command -v make
build   libc6-dev                       has_header stdio.h
build   libzstd-dev                     has_header zstd.h
build   libkrb5-dev                     has_header gssapi/gssapi.h
build   postgresql-@                    has_pg_file --bindir postgres
build   postgresql-server-dev-@         has_pg_file --includedir-server postgres.h
test    perl                            command -v prove
test    postgresql-client               tap_modules
test    libipc-run-perl                 perl -MIPC::Run -e1
bench   postgresql-client               tap_modules
test    pgbouncer                       has_pgbouncer
test    python3-psycopg                 has_python_module psycopg
bench   libipc-run-perl                 perl -MIPC::Run -e1
assert  bison                           command -v bison
assert  flex                            command -v flex
assert  bzip2                           command -v bzip2
assert  pkgconf                         command -v pkg-config
assert  libicu-dev                      has_header unicode/ucol.h
assert  liblz4-dev                      has_header lz4.h
assert  libssl-dev                      has_header openssl/ssl.h
assert  libxml2-dev                     command -v xml2-config
assert  zlib1g-dev                      has_header zlib.h
console pkgconf                         command -v pkg-config
console libpq-dev                       pkg-config --exists libpq
console libmicrohttpd-dev               pkg-config --exists libmicrohttpd
browser chromium                        command -v chromium
photo   fonts-inter                     test -d /usr/share/fonts/opentype/inter
image   umoci                           command -v umoci
proxy   postgresql-@-plproxy            has_pg_file --sharedir extension/plproxy.control
dist    git                             command -v git
dist    perl                            perl -MJSON::PP -e1
deb     build-essential                 test -e /usr/share/build-essential/list
deb     debhelper                       command -v dh
deb     libzstd-dev                     has_header zstd.h
deb     libkrb5-dev                     has_header gssapi/gssapi.h
deb     postgresql-server-dev-@         has_pg_file --includedir-server postgres.h
unpack  unzip                           command -v unzip
fuzz    clang-22                        command -v clang-22
fuzz    libclang-rt-22-dev              has_fuzzer
format  clang-format-22                 command -v clang-format-22
lint    clang-format-22                 command -v clang-format-22
lint    clang-tidy-22                   command -v clang-tidy-22
lint    shellcheck                      command -v shellcheck
lint    libperl-critic-perl             command -v perlcritic
lint    flake8                          has_python_module flake8
lint    mypy                            has_python_module mypy
lint    python3-psycopg                 has_python_module psycopg
lint    postgresql-@-plpgsql-check      has_pg_file --sharedir extension/plpgsql_check.control
'

die() {
	printf '%s\n' "$@" >&2
	exit 1
}

has_header() {
	echo "#include <$1>" | gcc -E -
}

has_fuzzer() {
	compgen -G "$(clang-22 --print-resource-dir)/lib/*/libclang_rt.fuzzer*"
}

has_pgbouncer() {
	PATH=$PATH:/usr/sbin command -v pgbouncer
}

has_python_module() {
	"$PYTHON" -c 'import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))' "$1"
}

has_pg_file() {
	[[ -e $("$PG_CONFIG" "$1")/$2 ]]
}

# The folder with PostgreSQL::Test::Cluster. A PostgreSQL that comes without it can use Debian's.
tap_modules() {
	local folder
	for folder in "$(dirname "$("$PG_CONFIG" --pgxs)")"/../test/perl \
		/usr/lib/postgresql/*/lib/pgxs/src/test/perl; do
		[[ -e $folder/PostgreSQL/Test/Cluster.pm ]] && echo "$folder" && return
	done
	return 1
}

is_from_debian() {
	[[ $("$PG_CONFIG" --bindir) == /usr/lib/postgresql/* ]]
}

is_from_conda() {
	[[ -d $("$PG_CONFIG" --bindir)/../conda-meta ]]
}

# The major version that PG_CONFIG names, or else the one that apt would install.
postgres_major() {
	if command -v "$PG_CONFIG" >/dev/null && "$PG_CONFIG" --version &>/dev/null; then
		"$PG_CONFIG" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/'
	elif command -v apt-cache >/dev/null; then
		apt-cache depends postgresql | sed -nE 's/.*Depends: postgresql-([0-9]+)$/\1/p'
	else
		echo "$OLDEST_MAJOR"
	fi
}

require_supported_postgres() {
	local major
	major=$(postgres_major)
	((major >= OLDEST_MAJOR)) ||
		die "event_store needs PostgreSQL $OLDEST_MAJOR or later, and found ${major:-none}." \
			"Install one (https://www.postgresql.org/download/) and set PG_CONFIG to its pg_config."
}

# require_release NAME OLDEST COMMAND...: for what Debian has only in older releases.
require_release() {
	local found
	found=$("${@:3}" 2>/dev/null | grep -oE '[0-9]+' | head -n 1) || true
	((${found:-0} >= $2)) || die "event_store needs $1 $2 or later, and found ${found:-none}." \
		"Put one first in PATH. conda-forge has it."
}

missing_packages() {
	local job package probe
	while read -r job package probe; do
		if [[ -n $job && " $* " == *" $job "* ]] && ! $probe &>/dev/null </dev/null; then
			echo "$package"
		fi
	done <<<"$PACKAGES" | sort -u
}

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Left alone, apt upgrades the server along with any other package built from its source.
apt_get() {
	as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
		apt-get -qq -y --no-install-recommends --no-upgrade -o DPkg::Lock::Timeout=300 \
		-o APT::Get::Upgrade-By-Source-Package=false "$@" </dev/null
}

update_package_lists() {
	apt_get update || echo "Could not update the package lists; trying the old ones." >&2
}

# Debian's packages create a cluster and start their services unless they are told not to.
apt_install() (
	local no_cluster=/etc/postgresql-common/createcluster.d/event_store_setup.conf
	local policy=/usr/sbin/policy-rc.d temporary=()

	if apt_get --simulate install "$@" | grep -E '^Inst postgresql-[0-9]+ \[' >&2; then
		die "Installing $* would upgrade and restart this system's PostgreSQL." \
			"Install them when that suits you, then try again."
	fi
	trap 'as_root rm -f "$no_cluster" "${temporary[@]}"' EXIT
	if [[ ! -e $policy && ! -L $policy ]]; then
		temporary=("$policy")
		printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null
		as_root chmod 755 "$policy"
	fi
	as_root mkdir -p "${no_cluster%/*}"
	echo 'create_main_cluster = false' | as_root tee "$no_cluster" >/dev/null
	apt_get install "$@" >/dev/null || exit

	# Nor is PgBouncer to start at the next boot.
	if [[ " $* " == *' pgbouncer '* ]]; then
		as_root update-rc.d pgbouncer disable
	fi
)

# unpack_program PROGRAM PACKAGE FOLDER: takes one program out of a package that is really a
# service, which installing would set to listen on the network from the next boot on.
unpack_program() (
	if command -v "$1" >/dev/null || [[ -x $3/$1 ]]; then return; fi
	command -v apt-get >/dev/null || die "Install $1, which Debian has in its package $2."
	[[ -n $(apt-cache madison "$2") ]] || update_package_lists
	cd "$3" || exit
	trap 'rm -f ./*.deb' EXIT
	echo "Unpacking $1 from $2" >&2
	apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$2" </dev/null &&
		dpkg-deb --fsys-tarfile "$2"_*.deb | tar -x --strip-components=3 "./usr/bin/$1"
)

# What to ask apt for. A module built with a later minor release's headers may not load, so those
# must be of the server's version, if there is a server already.
apt_name() {
	local package=$1 server status version
	server=${package/-server-dev/}
	if [[ $server != "$package" ]] &&
		read -r status version < <(dpkg-query -Wf '${db:Status-Status} ${Version}\n' "$server" 2>/dev/null) &&
		[[ $status == installed ]]; then
		package+="=$version"
		apt-cache show "$package" 2>/dev/null | grep '^Version:' >/dev/null ||
			die "apt no longer offers $package, the headers of this system's PostgreSQL." \
				"Upgrade $server when it suits you to restart it, then try again."
	fi
	echo "$package"
}

# require_packages JOB...
require_packages() {
	local missing major package names=()

	[[ $PG_CONFIG == pg_config ]] || command -v "$PG_CONFIG" >/dev/null ||
		die "PG_CONFIG names $PG_CONFIG, which is not a program."
	require_release GCC 16 gcc -dumpversion
	mapfile -t missing < <(missing_packages "$@")
	if ((${#missing[@]} > 0)); then
		if ! command -v apt-get >/dev/null || { ((EUID != 0)) && ! command -v sudo >/dev/null; }; then
			major=$(postgres_major)
			die "Install these packages, named here as in Debian: ${missing[*]/@/${major:-$OLDEST_MAJOR}}"
		fi
		update_package_lists
		require_supported_postgres
		major=$(postgres_major)
		for package in "${missing[@]/@/$major}"; do
			package=$(apt_name "$package") || exit
			names+=("$package")
		done
		echo "Installing ${names[*]}" >&2
		apt_install "${names[@]}"
		mapfile -t missing < <(missing_packages "$@")
		((${#missing[@]} == 0)) || die "Still not found for $PG_CONFIG: ${missing[*]/@/$major}"
	fi
	require_supported_postgres
}
