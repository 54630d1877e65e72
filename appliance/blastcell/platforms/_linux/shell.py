"""A shell script. Without a #! line it is weighed against Python and Perl, in intake/_identifying/_languages.py."""

from dataclasses import replace

from blastcell.platforms.kind import Kind, Language

_SHELL = Language(type="shell script", only_reads=r"-[a-zA-Z]*[nDt][a-zA-Z]*|noexec|--dump-.*|--pretty-print")

SH = Kind(
    name="sh",
    language=replace(_SHELL, interpreters="sh|dash"),
    argv=("/bin/sh",),
    program="sh|dash",
    takes_a_script=True,
    sign="read",
    cannot_load=r"\b[Ss]yntax error\b|unexpected EOF",
)
BASH = replace(
    SH,
    name="bash",
    language=replace(_SHELL, interpreters="r?bash", stands_in_for="m?ksh|zsh", suffixes="(ba)?sh"),
    argv=("/bin/bash",),
    program="bash",
)
ASH = replace(
    SH,
    name="ash",
    language=replace(_SHELL, interpreters="ash|busybox"),
    argv=("/usr/bin/busybox", "sh"),
    program="busybox",
)
