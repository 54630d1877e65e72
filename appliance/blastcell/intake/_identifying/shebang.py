"""Parsing #! lines. The kernel passes all that follows the program as one argument, and `env -S` splits that."""

import re
import shlex
from typing import NamedTuple

from blastcell.platforms.kinds import KINDS, LANGUAGES

_KERNEL_BYTES = 256
_INTERPRETERS = {name: language.interpreters for name, language in LANGUAGES.items() if language.interpreters}
_STAND_INS = {name: language.stands_in_for for name, language in LANGUAGES.items() if language.stands_in_for}
_ENV_OPTIONS_WITH_VALUES = ("-u", "--unset", "-C", "--chdir")
_SPLIT_OPTION = re.compile(r"(?:-([iv]*)S|--split-string[= ])\s*")


class Shebang(NamedTuple):
    """A parsed #! line. `env` holds the options and variables that go to env, before the program."""

    program: str
    launcher: str | None
    flags: tuple[str, ...]
    env: tuple[str, ...]
    doubt: str  # why the run will not be the one that the line asks for


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text.replace("\\_", " "), comments=True)
    except ValueError:
        return text.split()


def _through_env(argument: str) -> tuple[list[str], list[str]]:
    """Split env's argument into env's own options and the command. Lines without -S are split too, as on macOS."""
    own = list[str]()
    if split := _SPLIT_OPTION.match(argument):
        own += ["-i"] if "i" in (split[1] or "") else []
        argument = argument[split.end() :]
    words = [word for word in _words(argument) if word != "-S"]
    while words and (words[0].startswith("-") or "=" in words[0]):
        count = 2 if words[0] in _ENV_OPTIONS_WITH_VALUES else 1
        own += words[:count]
        del words[:count]
    return own, words


def _direct_flags(program: str, argument: str) -> list[str]:
    """Split the options in a #! line.

    Several options in one argument stop most interpreters, but the script still runs for whoever types `bash FILE`.
    """
    words = _words(argument)
    is_shell = program.endswith("sh") or program == "busybox"
    if is_shell or all(word.startswith("-") for word in words):
        return words
    return [argument]


def _launcher(program: str, table: dict[str, str]) -> str | None:
    return next((name for name, pattern in table.items() if re.fullmatch(pattern, program)), None)


def _doubt(program: str, launcher: str | None, flags: list[str]) -> str:
    if stand_in := _launcher(program, _STAND_INS):
        return f"It is for {program}, and {KINDS[stand_in].argv[0].rpartition('/')[2]} ran it."
    only_reads = LANGUAGES[launcher].only_reads if launcher else ""
    for flag in flags if only_reads else ():
        if re.fullmatch(only_reads, flag):
            return f"With {flag[:20]} in its #! line, {program} does not run its text."
    return ""


def read_shebang(data: bytes) -> Shebang:
    line = re.split(rb"[\n\0]", data[2:_KERNEL_BYTES])[0].decode(errors="replace")
    path, argument = (*line.split(maxsplit=1), "", "")[:2]
    program = path.rpartition("/")[2] or "sh"
    env = list[str]()
    if program == "env":
        env, command = _through_env(argument.strip())
        program = command[0].rpartition("/")[2] if command else "env"
        flags = command[1:]
    else:
        flags = _direct_flags(program, argument.strip())
    if program == "busybox" and flags:
        program = "ash" if flags[0] == "sh" else flags[0]
        flags = flags[1:]
    launcher = _launcher(program, _INTERPRETERS) or _launcher(program, _STAND_INS)
    return Shebang(program, launcher, tuple(flags), tuple(env), _doubt(program, launcher, flags))
