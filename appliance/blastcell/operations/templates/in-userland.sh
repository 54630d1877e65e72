#!/bin/sh
# in-userland PATH [ARGUMENT...] runs one of the userland's programs with the userland's libraries.
userland=$(readlink -f "${0%/*}/../userland")
program=$userland$1
shift
exec "$userland/lib64/ld-linux-x86-64.so.2" --inhibit-cache --library-path "$userland/usr/lib/x86_64-linux-gnu" \
  --argv0 "${BLASTCELL_ARGV0:-$program}" "$program" "$@"
