"""A PHP script, run from the command line and then served. Intake knows it by its opening tag, also in a picture."""

from blastcell.model.evidence import PHASE_PLANNER, CommandNote
from blastcell.model.steps import Actor, Step
from blastcell.platforms.kind import GUEST_SCRIPTS, Kind, Language, Start

_SCRIPT = ("/usr/bin/php", f"{GUEST_SCRIPTS}/serve_php.php")
_PORT = "8380"
_SERVING = ("socket", "bind", "listen", "accept")


class _Php(Kind):
    def later_commands(self, start: Start) -> tuple[CommandNote, ...]:
        return (CommandNote("listing", (*_SCRIPT, "list", start.path, _PORT), role=PHASE_PLANNER, check="nothing"),)

    def callers(self, start: Start) -> dict[str, tuple[str, ...]]:
        return {f"tcp:{_PORT}": (*_SCRIPT, "ask", start.path, _PORT)}

    def owns(self, actor: Actor, step: Step, origin: str) -> bool:
        if actor.phase != "web request":
            return False
        return step.subject == _SCRIPT[1] or (step.action in _SERVING and step.subject.endswith(f":{_PORT}"))


PHP = _Php(
    name="php",
    language=Language(
        type="PHP script", interpreters=r"php[\d.]*", only_reads="-[lsw]|--syntax-.*|--strip", suffixes="php|phtml"
    ),
    profile="runtimes",
    argv=("/usr/bin/php", "-d", "display_errors=stderr"),
    guest_scripts=("serve_php.php",),
    program=r"php[\d.]*",
    takes_a_script=True,
    sign="read",
    error_codes=(255,),
    cannot_load=r"(Parse|Fatal) error: ",
)
