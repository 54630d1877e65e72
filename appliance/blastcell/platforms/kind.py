"""The description of a kind of sample. docs/architecture.md shows how to add one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from blastcell.config.profiles import Profile, uid_of
from blastcell.model.evidence import CommandNote, Decoys
from blastcell.model.intake import FileInfo, Identity, Outline
from blastcell.model.job import Options
from blastcell.model.results import gaps
from blastcell.model.results.report import Gap
from blastcell.model.steps import Actor, Step
from blastcell.platforms.runner import Runner

GUEST_SCRIPTS = "/run/setup"  # where a kind's scripts go in the guest

# What in the trace shows that the sample's own code ran: its file was executed, or its interpreter read it, or the step
# that installs it succeeded, or a visit opened it and came to its end. One that was started was executed or read.
Sign = Literal["executed", "read", "started", "installed", "opened"]


@dataclass(frozen=True, kw_only=True)
class Language:
    """How a script is recognised. Each text but `type` is a regular expression, and an empty one matches nothing."""

    type: str  # as reports name it
    interpreters: str = ""  # in a #! line
    stands_in_for: str = ""  # other interpreters in a #! line. It runs their scripts, with a gap.
    only_reads: str = ""  # flags with which the interpreter does not run the script
    suffixes: str = ""
    signs: str = ""  # how lines begin that no other language has
    wants_utf8: bool = False
    is_for_windows: bool = False
    dialect: Callable[[bytes], str | None] | None = None  # gives the kind to use in its place, if any


@dataclass(frozen=True)
class Start:
    """A sample that is in place in the guest, and about to be started."""

    path: str
    identity: Identity
    args: tuple[str, ...]
    attached: tuple[str, ...]  # paths
    env: tuple[str, ...]  # env and its arguments, if the #! line asks for them
    url: str = ""  # if it was submitted as one


@dataclass(frozen=True, kw_only=True)
class Kind:
    """One kind of sample. Users know it as a launcher. One that names no `sign` never gives `clean`."""

    name: str
    language: Language | None = None
    profile: str | None = None  # the shipped one that can run it, unless all can
    opens_urls: bool = False  # Such a sample need not be fetched first.

    argv: tuple[str, ...] = ()  # what goes before the sample's path
    suffix: str = ""  # that the file must have in the guest
    guest_scripts: tuple[str, ...] = ()
    ecosystems: tuple[str, ...] = ()  # whose mirrors its dependencies come from
    when_fetching: tuple[tuple[str, str], ...] = ()  # variables for the script that fetches them
    calls_tools: bool = False  # Its scripts may pass decoys to a server's tools or an extension's commands.
    is_an_archive: bool = False  # So the archive that it contains is not hidden data.
    else_unpacked: bool = False  # If its guest is not built, its members are analysed like those of any archive.
    runner: Runner | None = None

    program: str = ""  # a regular expression for the name of the guest's program that opens such a sample
    takes_a_script: bool = False  # That program runs its first operand, or else its input.
    sign: Sign | None = None
    caveat: str = ""  # why a quiet run of this kind proves nothing
    error_codes: tuple[int, ...] = ()  # exit codes that mean an error, and not a choice
    does_without: tuple[str, ...] = ()  # programs that its tools look for, whatever the sample
    cannot_load: str = ""  # a regular expression for a line on stderr that says so
    uncaught: str = ""  # the same, for an error that nothing caught
    uncaught_code: int | None = None  # the exit code for that, which a script may also choose
    can_mute_errors: bool = False  # A script can keep that error from being written at all.

    def recognise(self, outline: Outline) -> Identity | None:
        """Claim a file that is not a script."""
        return None

    def refines(self, identity: Identity, script: bytes) -> Identity | None:
        """Claim a script that another kind would run, and that needs more than being started."""
        return None

    def opens(self, file_info: FileInfo) -> Identity | None:
        """Claim a file that has been read, and that only a guest with a screen opens."""
        return None

    def variables(self, options: Options, decoys: Decoys) -> dict[str, str]:
        """Return the environment variables that its commands get in addition to those of a login."""
        return {}

    def folder(self, profile: Profile) -> str:
        """Return the guest's folder into which the sample is copied."""
        return profile.incoming

    def uid(self, options: Options) -> int:
        """Return the id of the user who runs the sample."""
        return uid_of(options.user)

    def file_name(self, name: str, identity: Identity) -> str:
        """Return the file name that the sample must have in order to run."""
        return name if name.endswith(self.suffix) else name + self.suffix

    def first_command(self, start: Start) -> CommandNote:
        """Return the first phase's command. If that is a phase planner, its output lists the other phases."""
        argv = (*start.env, *self.argv, *start.identity.flags, start.path, *start.args)
        return CommandNote("sample", argv, start.path)

    def later_commands(self, start: Start) -> tuple[CommandNote, ...]:
        """Return the commands that follow the first one, whatever its result."""
        return ()

    def callers(self, start: Start) -> dict[str, tuple[str, ...]]:
        """Map endpoints such as tcp:80 to the untraced commands that send a test request once the run listens there."""
        return {}

    def gaps(self, options: Options) -> list[Gap]:
        """Return the gaps that every run of this kind has with these options."""
        return [gaps.BEST_EFFORT.gap(self.caveat)] if self.caveat else []

    def doubts(self, active: Sequence[str]) -> list[Gap]:
        """Return the gaps for active content that reading found, and that this kind's program may not run."""
        return []

    def owns(self, actor: Actor, step: Step, origin: str) -> bool:
        """Tell whether a step is the routine work of this kind's program, and so not the sample's.

        `origin` is that of the file that the step touches.
        """
        return False
