"""A Perl script. Without a #! line it is weighed against the shell and Python, in intake/_identifying/_languages.py."""

from blastcell.platforms.kind import Kind, Language

PERL = Kind(
    name="perl",
    language=Language(
        type="Perl script", interpreters=r"perl(5[\d.]*)?", only_reads=r"-[wWTt]*[cu]\w*|-MO=.*", suffixes="pl"
    ),
    argv=("/usr/bin/perl",),
    program=r"perl[\d.]*",
    takes_a_script=True,
    sign="read",
    cannot_load=r"^Can't (locate|load|find string)|compilation (aborted|errors)",
)
