"""An awk script, known by its #! line."""

from blastcell.platforms.kind import Kind, Language

AWK = Kind(
    name="awk",
    language=Language(type="awk script", interpreters="[gmn]?awk"),
    argv=("/usr/bin/awk",),
    program="mawk",
    sign="read",
    error_codes=(2,),
)
