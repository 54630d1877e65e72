"""A makefile, known by its #! line."""

from blastcell.platforms.kind import Kind, Language

MAKE = Kind(
    name="make",
    language=Language(type="makefile", interpreters="g?make", only_reads="-[a-z]*[nqt][a-z]*|--dry-run|--just-print"),
    argv=("/usr/bin/make",),
    program="make",
    sign="read",
    error_codes=(2,),
)
