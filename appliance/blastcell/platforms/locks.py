"""Lock files: the packages that one pins."""

from collections.abc import Callable, Iterable

from blastcell.platforms import _node_locks as node
from blastcell.platforms import _python_locks as python
from blastcell.platforms.pins import Pin

_READERS: tuple[Callable[[str], Iterable[Pin]], ...] = (
    node.npm_or_bun,
    python.pipenv,
    python.toml_lock,
    node.yarn,
    node.pnpm,
    python.requirements,
)


class DamagedLockError(Exception):
    """The text says that it is a lock file, and cannot be read as one."""


def pins_in(text: str) -> list[Pin]:
    """List each package once, in order. Text that is no lock file has none. A broken one raises DamagedLockError."""
    trimmed = "".join(f"{line.rstrip()}\n" for line in text.split("\n"))
    for reader in _READERS:
        try:
            pins = list(reader(trimmed))
        except ValueError as error:
            raise DamagedLockError(str(error)) from error
        except (LookupError, TypeError, AttributeError, RecursionError) as error:
            raise DamagedLockError("an entry is not as its tool writes them") from error
        if not all(isinstance(field, str) for pin in pins for field in (pin.name, pin.version)):
            raise DamagedLockError("a name or a version is not text")
        if pins:
            return list(dict.fromkeys(pins))
    return []
