"""What a kind of sample says about itself. docs/architecture.md shows how to add one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from blastcell.config.profiles import DESKTOP, Profile, uid_of
from blastcell.model.evidence import Bait, CommandNote
from blastcell.model.intake import Identity, Outline, Sighting
from blastcell.model.job import Options
from blastcell.model.results import gaps
from blastcell.model.results.report import Gap
from blastcell.model.steps import Doer, Step
from blastcell.platforms.runner import Runner

CHORES = "/run/setup"  # where a kind's scripts from guest_profiles/chores/ go in the guest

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
    is_better_on_a_desktop: bool = False  # so it runs there if that guest is ready
    opens_urls: bool = False  # Such a sample need not be fetched first.

    argv: tuple[str, ...] = ()  # what goes before the sample's path
    suffix: str = ""  # that the file must have in the guest
    chores: tuple[str, ...] = ()
    ecosystems: tuple[str, ...] = ()  # whose mirrors its dependencies come from
    when_fetching: tuple[tuple[str, str], ...] = ()  # variables for the chore that fetches them
    calls_tools: bool = False  # Its chores may pass bait to a server's tools or an extension's commands.
    is_an_archive: bool = False  # So the archive in it is no stowaway.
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

    def recognise(self, outline: Outline) -> Identity | None:
        """Claim a file that is not a script."""
        return None

    def refines(self, identity: Identity, script: bytes) -> Identity | None:
        """Claim a script that another kind would run, and that needs more than being started."""
        return None

    def opens(self, sighting: Sighting) -> Identity | None:
        """Claim a file that has been read, and that only a desktop opens."""
        return None

    def profile_needed(self, *, has_desktop: bool) -> str | None:
        """None if any will do."""
        return DESKTOP if has_desktop and self.is_better_on_a_desktop else self.profile

    def variables(self, options: Options, bait: Bait) -> dict[str, str]:
        """What its commands get besides those of a login."""
        return {}

    def folder(self, profile: Profile) -> str:
        """Where the sample goes in the guest."""
        return profile.incoming

    def uid(self, options: Options) -> int:
        """Who runs it."""
        return uid_of(options.user)

    def file_name(self, name: str, identity: Identity) -> str:
        """The name that it must have to be run."""
        return name if name.endswith(self.suffix) else name + self.suffix

    def first_command(self, start: Start) -> CommandNote:
        """The first phase. If it is a lister, its output names the rest."""
        argv = (*start.env, *self.argv, *start.identity.flags, start.path, *start.args)
        return CommandNote("sample", argv, start.path)

    def later_commands(self, start: Start) -> tuple[CommandNote, ...]:
        """The phases that follow the first, whatever comes of it."""
        return ()

    def callers(self, start: Start) -> dict[str, tuple[str, ...]]:
        """The untraced command that speaks to a place such as tcp:80 once the run listens there."""
        return {}

    def gaps(self, options: Options) -> list[Gap]:
        """What no run with these options can show."""
        return [gaps.BEST_EFFORT.gap(self.caveat)] if self.caveat else []

    def doubts(self, active: Sequence[str]) -> list[Gap]:
        """What no run can show of the active content that reading found in it."""
        return []

    def owns(self, doer: Doer, step: Step, origin: str) -> bool:
        """Whether a step of any process is the work of this kind's program, and so none of the sample's.

        `origin` is that of the file that the step touches.
        """
        return False
