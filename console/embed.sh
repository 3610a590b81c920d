#!/bin/sh
# Prints the C source of embedded_files, which holds the files that the arguments name.
# The checksums are for compiler caches, which do not all look into an embedded file.
set -eu

echo '#include "embedded.h"'
echo 'const EmbeddedFile embedded_files[] = {'
for file in "$@"; do
	echo "{\"$file\", (const char *) (const unsigned char[]) { /* $(cksum <"$file") */"
	echo "#embed \"$file\" suffix(,)"
	echo '0}},'
done
echo '{}};'
