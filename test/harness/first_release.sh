# shellcheck shell=bash
# The oldest release of the extension that can be updated, built from git history.

FIRST_RELEASE_COMMIT=f46d99fcf112e56c8d19effa198b0ec0793890fb

# Sets FIRST_RELEASE_SOURCE to its files, and FIRST_RELEASE_INSTALL to the prefix of a copy of
# PostgreSQL that has it installed. All of a user's checkouts share them. Without the commit, as in an
# archive or a shallow clone, it sets neither, and the tests that need them are skipped.
install_first_release() {
	local key folder
	git cat-file -e "$FIRST_RELEASE_COMMIT" 2>/dev/null || return 0
	key=$(stat -c '%n %Y' "$("$PG_CONFIG" --bindir)/postgres" | cksum)
	folder=$(own_folder "first-release-${key%% *}")
	{
		flock 9
		[[ -e $folder/prefix ]] || build_first_release "$folder"
	} 9>"$folder/lock"
	FIRST_RELEASE_INSTALL=$(<"$folder/prefix")
	export FIRST_RELEASE_INSTALL FIRST_RELEASE_SOURCE=$folder/source
}

build_first_release() {
	# copy_postgres and make_in read these, and set BINDIR.
	# shellcheck disable=SC2034
	local SANDBOX=$1 CHECKOUT=$1/source IN_PLACE=no BINDIR

	echo "Building event_store 0.1.0 from git history" >&2
	mkdir -p "$CHECKOUT"
	git archive "$FIRST_RELEASE_COMMIT" | tar -x -C "$CHECKOUT"
	copy_postgres
	make_in build install COPT=-std=gnu17 # it predates C23
	dirname "$BINDIR" >"$1/prefix"
}
