"""A Ruby script."""

from blastcell.platforms.kind import Kind, Language

RUBY = Kind(
    name="ruby",
    language=Language(
        type="Ruby script",
        interpreters=r"ruby[\d.]*",
        only_reads=r"-w?[cy]\w*|--dump.*",
        suffixes="rb",
        signs=r"require(_relative)? ['\"][\w/.-]+['\"]$|puts[ (]|end$"
        r"|(File|Dir|IO|FileUtils|Net::\w+|TCPSocket)\.[a-z_]+\b"
        r"|[^\n]{0,200} do \|\w",
        wants_utf8=True,
    ),
    profile="runtimes",
    argv=("/usr/bin/ruby",),
    program=r"ruby[\d.]*",
    takes_a_script=True,
    sign="read",
    cannot_load=r"\((Load|Name|Syntax)Error\)$",
    uncaught_code=1,
    can_mute_errors=True,
    uncaught=r"^\S+:\d+:in .* \([A-Z][\w:]+\)$",
)
