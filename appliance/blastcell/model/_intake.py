"""What is asked of intake, and what it makes of a sample."""

from typing import Annotated

from msgspec import Meta, Struct

from blastcell.model._job import AUTO
from blastcell.model._proofs import Read
from blastcell.model._report import Gap, Mail, Member, Static


class Identity(Struct, frozen=True):
    """`launcher` names a way to start it. It is None when there is none, and `reason` may then say why."""

    type: str
    launcher: str | None = None
    flags: tuple[str, ...] = ()  # for the interpreter, from the #! line
    adaptations: tuple[str, ...] = ()  # how the copy that runs differs from the stored sample
    file_name: Annotated[str, Meta(pattern=r"^(\w[\w.+!-]{0,200})?\Z")] = ""  # if the launcher reads meaning into it
    entry: str = ""  # the export of a DLL to call
    reason: str = ""
    env: tuple[str, ...] = ()  # the options and variables that the #! line gives to env
    gaps: tuple[Gap, ...] = ()


class TakeIn(Struct, frozen=True, tag=True):
    """It comes with the sample's file, one for the adapted copy or the members, and one with `volumes`, end to end."""

    name: str
    launcher: str = AUTO
    passwords: tuple[str, ...] = ()
    picks: bool = False  # Members were picked, so the launcher is meant for them.
    volumes: dict[str, int] = {}  # the size of each further volume of a split archive, by name


class Intake(Struct, frozen=True):
    identity: Identity
    members: tuple[Member, ...] = ()
    mail: tuple[Mail, ...] = ()
    stopped: str = ""  # the limit that ended the unpacking
    read: Read | None = None


class Examine(Struct, frozen=True, tag=True):
    sha256: str


class Examined(Struct, frozen=True):
    static: Static | None = None
    gaps: tuple[Gap, ...] = ()
    read: Read | None = None
