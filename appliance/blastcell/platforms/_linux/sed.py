"""A sed script, known by its #! line."""

from blastcell.platforms.kind import Kind, Language

SED = Kind(
    name="sed",
    language=Language(type="sed script", interpreters="g?sed"),
    argv=("/usr/bin/sed",),
    sign="read",
    error_codes=(1, 4),
)
