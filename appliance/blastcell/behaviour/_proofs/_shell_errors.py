"""What a shell said in its own voice. The trace has that even if stderr was closed, redirected or flooded."""

import re

from blastcell.behaviour._processes import Task
from blastcell.model.display import one_line, to_text

# A shell's messages begin with the script's name and a line number. `set -x` and notices of ended jobs are no errors.
_MESSAGE = re.compile(r"^(?!\+).*?: (?:line )?\d+: (?! *\d+ [A-Z])(.*)", re.MULTILINE)
_UNPARSED = re.compile(r"syntax error|unexpected EOF|delimited by end-of-file", re.IGNORECASE)
_UNEXPANDED = re.compile(r"[Bb]ad substitution|unbound variable|parameter (null or )?not set|arithmetic expression")
_UNOPENED = re.compile(r": line (\d{1,9}): ([^:\n]*: (?:No such file or directory|Permission denied))$", re.MULTILINE)
_NOT_FOUND = re.compile(r"(?:eval: |exec: )?(.*?): (?:command )?not found$")
_ONLY_LOOKED = re.compile(r"(type|hash|command|alias|unalias): .*: not found$")


def _messages(task: Task, start: int = 0) -> list[str]:
    is_another_applet = task.path.endswith("/busybox") and not any(word.endswith("sh") for word in task.argv[:2])
    if is_another_applet or not task.fate.complaints:
        return []
    said = _MESSAGE.findall(to_text(bytes(task.fate.complaints[start:])))
    return [one_line(message, 300) for message in said if not _ONLY_LOOKED.match(message)]


def missing_commands(task: Task) -> list[str]:
    """The commands that this shell was to run, and did not find."""
    return [found[1] for message in _messages(task) if (found := _NOT_FOUND.match(message))]


def unopened_files(task: Task) -> list[tuple[int, str]]:
    """The line number and the message, for each file that bash itself could not open."""
    said = to_text(bytes(task.fate.complaints))
    return [(int(number), one_line(message, 300)) for number, message in _UNOPENED.findall(said)]


def syntax_error(task: Task) -> str | None:
    """A shell drops the code around one, whatever its exit code."""
    return next(filter(_UNPARSED.search, _messages(task)), None)


def failed_expansion(task: Task) -> str | None:
    """A shell drops the command that has one, or all the rest, whatever its exit code."""
    return next(filter(_UNEXPANDED.search, _messages(task)), None)


def last_words(task: Task) -> str | None:
    """The error with which a shell ended, if it failed and started nothing after it."""
    since_its_last_child = _messages(task, task.fate.said_before_its_last_child)
    return since_its_last_child[-1] if since_its_last_child and task.exit_code else None
