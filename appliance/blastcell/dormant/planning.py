"""Planning the variations that may wake dormant code: first by changing the machine, and then by forcing branches."""

from collections.abc import Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from blastcell.dormant._solving import solve
from blastcell.dormant.footprint import Footprint
from blastcell.dormant.weighing import checks_of
from blastcell.model.code import UNKNOWN_TEXT, Check, Operation, Reading, SourceFile, Start, Variation
from blastcell.model.display import one_line
from blastcell.model.secrets import is_known_secret

_MAX_STARTED_BYTES = 4 << 20
_CAN_BE_STARTED = ("shell", "python", "javascript", "perl", "ruby", "php")
_PLATFORMS = {"windows": "Windows", "macos": "macOS"}


def _name_of(variation: Variation) -> str:
    """Say in words how a variation differs from the first run."""
    start = variation.start
    parts = {
        f"on {datetime.fromtimestamp(variation.time or 0, UTC):%Y-%m-%d at %H:%M}": variation.time,
        f"on a host named {variation.host_name}": variation.host_name,
        f"as the user {variation.user}": variation.user,
        "as an ordinary user": variation.is_unprivileged,
        f"as if on {_PLATFORMS.get(variation.platform)}": variation.platform,
        f"in the locale {variation.locale}": variation.locale,
        "with " + ", ".join(f"{name}={value}" for name, value in variation.variables.items()): variation.variables,
        f"with {', '.join(variation.secret_variables)} set": variation.secret_variables,
        f"without {', '.join(variation.unset_variables)}": variation.unset_variables,
        f"with the arguments {' '.join(variation.args or ())}": variation.args,
        f"with {variation.processors} processors": variation.processors,
        f"with {variation.memory_gib} GiB of memory": variation.memory_gib,
        f"with {', '.join((*variation.secret_files, *variation.folders))} in place": variation.secret_files
        or variation.folders,
        f"with {', '.join(variation.programs)} installed": variation.programs,
        f"started {variation.starts} times": variation.starts > 1,
        "with a random draw that succeeds": variation.draw,
        f"with {', '.join((*variation.gestures, *variation.keys))}": variation.gestures or variation.keys,
        f"calling {start and start.function} in {start and start.file.path}": start and start.function,
        f"starting {start and start.file.path}": start and not start.function,
        "with its conditions forced": variation.forced,
    }
    return one_line(", ".join(text for text, applies in parts.items() if applies), 300)


def _forced(file: SourceFile, operation: Operation) -> SourceFile:
    """Return a file in which each of the operation's conditions is replaced by one that holds."""
    edits = {guard.span: guard.forced for guard in operation.guards if guard.span and guard.file == file.path}
    content = file.content
    limit = len(content)
    for (start, end), text in sorted(edits.items(), reverse=True):
        if 0 <= start < end <= limit:
            content = content[:start] + text.encode() + content[end:]
            limit = start
    return replace(file, content=content)


class Planner:
    """Plans variations of one sample. `own_path` names its file if it is a single script, a page or a program."""

    def __init__(self, reading: Reading, own_path: str, first_run: Footprint, now: float) -> None:
        self._sources = reading.sources
        self._own_path = own_path
        self._first_run = first_run
        self._now = now

    def _start(self, operation: Operation, file: SourceFile | None) -> Start | None:
        """Return what must be started or called to reach an operation, besides the sample's usual phases."""
        if file is None or file.language not in _CAN_BE_STARTED or len(file.content) > _MAX_STARTED_BYTES:
            return None
        if operation.function:
            return Start(file, operation.function) if UNKNOWN_TEXT not in operation.function else None
        return Start(file) if file.path != self._own_path else None

    def _machine_for(self, operation: Operation, *, plants_the_secret: bool) -> Variation:
        checks = [*checks_of(operation)]
        if not plants_the_secret:
            checks = [check for check in checks if not (check.subject == "file" and is_known_secret(check.name))]
        if plants_the_secret and operation.kind == "send_secret" and "*" not in operation.secret:
            is_a_variable = operation.secret.startswith("$")
            checks.append(Check("variable", operation.secret[1:]) if is_a_variable else Check("file", operation.secret))
        return solve(checks, self._first_run, self._now)

    def _unforced(self, operation: Operation, *, is_the_last_try: bool) -> Variation | None:
        plants_the_secret = is_the_last_try or not is_known_secret(operation.secret)
        start = self._start(operation, self._sources.get(operation.start_file))
        if operation.function and start is None:
            return None
        machine = self._machine_for(operation, plants_the_secret=plants_the_secret)
        may_be_enough = machine != Variation() and not (operation.function or is_the_last_try)
        variation = machine if may_be_enough else replace(machine, start=start)
        return replace(variation, name=_name_of(variation)) if variation != Variation() else None

    def natural(self, operation: Operation) -> Variation | None:
        """Return the variation that meets an operation's conditions. Most well-known secrets are in any guest."""
        return self._unforced(operation, is_the_last_try=False)

    def assisted(self, operation: Operation) -> Variation | None:
        """Return the variation that also starts the operation's file, and provides the secret which it would send."""
        return self._unforced(operation, is_the_last_try=True)

    def forced(self, operation: Operation) -> Variation | None:
        """Return the variation that also forces the operation's branches, or None if it has none that can be."""
        file = self._sources.get(operation.start_file)
        changed = _forced(file, operation) if file else None
        if file is None or changed is None or changed == file:
            return None
        start = self._start(operation, changed)
        is_the_sample = file.path == self._own_path and not operation.function
        if start is None and not is_the_sample:
            return None
        machine = self._machine_for(operation, plants_the_secret=True)
        variation = replace(machine, forced=True, start=start, script=changed.content if is_the_sample else None)
        return replace(variation, name=_name_of(variation))


def distinct(variations: Sequence[Variation | None]) -> list[Variation]:
    """Return each variation once, in order."""
    found: list[Variation] = []
    for variation in variations:
        if variation and variation not in found:
            found.append(variation)
    return found
