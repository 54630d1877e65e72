"""The plan for starting a sample: where it goes in the guest, and the commands that start it."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from blastcell.model.evidence import CommandNote
from blastcell.model.guest.frames import TriggerFlags

_PLAIN_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,99}")


class LaunchPlan(Struct, frozen=True):
    """How a sample is started. `commands` run in order, and `beside` maps guest paths to further files."""

    path: str
    commands: tuple[CommandNote, ...]
    folder: str
    uid: int
    environment: dict[str, str]
    timeout: float = 120
    trigger_flags: TriggerFlags = TriggerFlags.NONE
    beside: dict[str, Path] = {}
    log_command: str = ""  # for a guest whose system has a server
    companion: CommandNote | None = None  # runs, untraced, beside the commands
    callers: dict[str, tuple[str, ...]] = {}  # the test request for an endpoint, instead of a plain probe
    attached: tuple[str, ...] = ()  # those of `beside` that the analyst gave
    last_command: CommandNote | None = None  # follows all others, also those that planners list
    time: int | None = None  # the date to give the guest, if not today's


class SampleFiles(Struct, frozen=True):
    """The sample's name and the files that go with it, all relative to one folder."""

    name: str
    beside: Mapping[str, Path] = {}
    attached: Mapping[str, Path] = {}
    url: str = ""  # The guest fetches it from there.


def guest_name(name: str) -> str:
    """Choose the sample's name in the guest. A plain name is kept, unless it would shadow a Python module."""
    plain = _PLAIN_NAME.fullmatch(name) and name.removesuffix(".py") not in sys.stdlib_module_names
    return name if plain else "program"
