"""A PHP script, run from the command line and then served. Intake knows it by its opening tag, also in a picture."""

from blastcell.model.evidence import CommandNote
from blastcell.model.steps import Doer, Step
from blastcell.platforms.kind import CHORES, Kind, Language, Start

_CHORE = ("/usr/bin/php", f"{CHORES}/serve_php.php")
_PORT = "8380"
_SERVING = ("socket", "bind", "listen", "accept")


class _Php(Kind):
    def later_commands(self, start: Start) -> tuple[CommandNote, ...]:
        return (CommandNote("listing", (*_CHORE, "list", start.path, _PORT), role="lister", check="nothing"),)

    def callers(self, start: Start) -> dict[str, tuple[str, ...]]:
        return {f"tcp:{_PORT}": (*_CHORE, "ask", start.path, _PORT)}

    def owns(self, doer: Doer, step: Step, origin: str) -> bool:
        if doer.phase != "web request":
            return False
        return step.subject == _CHORE[1] or (step.action in _SERVING and step.subject.endswith(f":{_PORT}"))


PHP = _Php(
    name="php",
    language=Language(
        type="PHP script",
        interpreters=r"php[\d.]*",
        only_reads="-[lsw]|--syntax-.*|--strip",
        suffixes="php|phtml",
    ),
    profile="runtimes",
    argv=("/usr/bin/php", "-d", "display_errors=stderr"),
    chores=("serve_php.php",),
    program=r"php[\d.]*",
    takes_a_script=True,
    sign="read",
    error_codes=(255,),
    cannot_load=r"(Parse|Fatal) error: ",
)
