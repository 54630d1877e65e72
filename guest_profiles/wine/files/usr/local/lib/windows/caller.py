"""How a stand-in was called, and converting between Windows's paths and the guest's."""

import ntpath
import os
import re
from collections.abc import Iterable, Iterator

_WINE = "/usr/lib/wine/wine64"
_DRIVE_C = os.path.expanduser("~/.wine/drive_c")
_KEPT = ("WINEDEBUG", "WINEDLLOVERRIDES")
_TOKEN = re.compile(r'(\\*)"("?)|[ \t]|[^ \t"\\]+|\\+')


def _words(line: str) -> Iterator[tuple[str, int]]:
    """Yield each word of a command line as a C program would get it, with the offset where it ends."""
    word = None
    is_quoted = False
    for token in _TOKEN.finditer(line):
        if token[0] in " \t" and not is_quoted:
            if word is not None:
                yield word, token.start()
            word = None
        elif token[1] is None:
            word = (word or "") + token[0]
        else:
            pairs, is_escaped = divmod(len(token[1]), 2)
            is_doubled = bool(token[2]) and is_quoted and not is_escaped
            word = (word or "") + "\\" * pairs + ('"' if is_escaped or is_doubled else "")
            if (1 - is_escaped + len(token[2])) % 2:
                is_quoted = not is_quoted
    if word is not None:
        yield word, len(line)


def first_and_rest(line: str) -> tuple[str, str]:
    """Return the first word of a command line, and the rest as it was written."""
    first, end = next(_words(line), ("", 0))
    return first, line[end:].strip()


def to_windows(path: str) -> str:
    drive = "C:" if path.startswith(_DRIVE_C) else "Z:"
    return drive + path.removeprefix(_DRIVE_C).replace("/", "\\")


def _in_its_case(folder: str, name: str) -> str:
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return name if name in names else next((one for one in names if one.lower() == name.lower()), name)


class Call:
    """A call of a stand-in. `arguments` are the words after its name, and `rest` is their text as it was written."""

    def __init__(self, program: str, command_line: str, folder: str, variables: Iterable[str]) -> None:
        self.program = program
        self._folder = folder
        self.rest = first_and_rest(command_line)[1]
        self.arguments = [word for word, _ in _words(self.rest)]
        self.variables = {name: value for name, _, value in (one.partition("=") for one in variables) if name}

    def path(self, written: str) -> str:
        """Convert a Windows path to the guest's."""
        drive, rest = ntpath.splitdrive(ntpath.normpath(ntpath.join(self._folder, written)))
        path = "/" if drive.upper() == "Z:" else _DRIVE_C
        for name in filter(None, rest.split("\\")):
            path = os.path.join(path, _in_its_case(path, name))
        return path

    def environment(self) -> dict[str, str]:
        """Return the caller's variables, overridden by the guest's. Wine's variables for one process are left out."""
        merged = self.variables | dict(os.environ)
        return {name: value for name, value in merged.items() if not name.startswith("WINE") or name in _KEPT}

    def run(self, *command: str) -> int:
        """Run a Windows program to its end."""
        return os.spawnve(os.P_WAIT, _WINE, [_WINE, *command], self.environment())

    def open(self, target: str, arguments: str, *, wait: bool) -> int:
        """Start a program or a file, as a double click would."""
        return self.run_wines_own("open", "wait" if wait else "go", target, arguments)

    def run_wines_own(self, name: str, *arguments: str) -> int:
        """Run Wine's own version of a program, with as many bits as the caller."""
        folder = "syswow64" if "syswow64" in self.program.lower() else "system32"
        return self.run(f"C:\\windows\\{folder}\\hosts\\{name}.exe", *arguments)
