#!/bin/sh
# Python finds this release, and its pyvenv.cfg, by the name that it is told it has.
own=$(readlink -f "$0")
BLASTCELL_ARGV0=$own exec "${own%/*}/in-userland" /usr/bin/python3 "$@"
