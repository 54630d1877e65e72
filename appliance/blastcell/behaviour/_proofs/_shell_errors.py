"""A shell's own error messages. The trace has them even if stderr was closed, redirected or flooded."""

import re

from blastcell.behaviour._state.processes import Task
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
    if is_another_applet or not task.outcome.shell_errors:
        return []
    messages = _MESSAGE.findall(to_text(bytes(task.outcome.shell_errors[start:])))
    return [one_line(message, 300) for message in messages if not _ONLY_LOOKED.match(message)]


def missing_commands(task: Task) -> list[str]:
    """List the commands that this shell tried to run and did not find."""
    return [found[1] for message in _messages(task) if (found := _NOT_FOUND.match(message))]


def unopened_files(task: Task) -> list[tuple[int, str]]:
    """List the line number and the message for each file that bash itself could not open."""
    messages = to_text(bytes(task.outcome.shell_errors))
    return [(int(number), one_line(message, 300)) for number, message in _UNOPENED.findall(messages)]


def syntax_error(task: Task) -> str | None:
    """Return the shell's first syntax error. The shell skips the code around one, whatever its exit code."""
    return next(filter(_UNPARSED.search, _messages(task)), None)


def failed_expansion(task: Task) -> str | None:
    """Return the shell's first expansion error. The shell then skips that command, or all the rest."""
    return next(filter(_UNEXPANDED.search, _messages(task)), None)


def last_error(task: Task) -> str | None:
    """Return the error that ended a failed shell, if it started nothing after that error."""
    since_its_last_child = _messages(task, task.outcome.errors_before_last_child)
    return since_its_last_child[-1] if since_its_last_child and task.exit_code else None
