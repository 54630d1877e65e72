#!/bin/sh
own=$(readlink -f "$0")
exec "${own%/*}/python" -I -X utf8 -c 'from blastcell.cli.main import main; main()' "$@"
