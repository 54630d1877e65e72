"""A Python script. Without a #! line it is weighed against the shell and Perl, in intake/_identifying/_languages.py."""

from blastcell.platforms.kind import Kind, Language

PYTHON = Kind(
    name="python",
    language=Language(
        type="Python script",
        interpreters=r"python(3[\d.]*)?",
        stands_in_for=r"python2[\d.]*|pypy[\d.]*",
        only_reads=r"-(?![WX])[a-zA-Z]*?[cm].*",
        suffixes="pyw?",
        wants_utf8=True,
    ),
    argv=("/usr/bin/python3",),
    program=r"python[\d.]*",
    takes_a_script=True,
    sign="read",
    cannot_load=r"^(ModuleNotFoundError|ImportError|SyntaxError|IndentationError|TabError): ",
    uncaught=r"^Traceback \(most recent call last\)",
)
