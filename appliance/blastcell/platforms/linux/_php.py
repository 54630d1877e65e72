"""A PHP script, run from the command line. Intake knows it by its opening tag, also inside a picture."""

from blastcell.platforms._kind import Kind, Language

PHP = Kind(
    name="php",
    language=Language(
        type="PHP script",
        interpreters=r"php[\d.]*",
        only_reads="-[lsw]|--syntax-.*|--strip",
        suffixes="php|phtml",
    ),
    profile="runtimes",
    argv=("/usr/bin/php", "-d", "display_errors=stderr"),
    program=r"php[\d.]*",
    takes_a_script=True,
    sign="read",
    error_codes=(255,),
    cannot_load=r"(Parse|Fatal) error: ",
)
