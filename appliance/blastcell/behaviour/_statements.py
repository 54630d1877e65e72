"""Finding shell built-ins, such as `trap`, in a script's text. They make no system call that could be traced."""

import contextlib
import re
import shlex
from collections.abc import Callable, Iterator

from blastcell.behaviour._state.run_state import RunState
from blastcell.model.evidence import Event

_NOTABLE = re.compile(r"(trap|history|unset|set|shopt|ulimit|alias|export|declare|readonly|compgen)$|[A-Z_]+=")
_WORTH_SPLITTING = re.compile(r"\b(trap|history|HIST[A-Z]+|PROMPT_COMMAND|ulimit|alias|compgen|PATH=)")
_HERE_DOCUMENT = re.compile(r"<<-?[ \t]*['\"\\]?(\w+)['\"]?[^\n]*\n(?:.*?\n)??[ \t]*\1$", re.DOTALL | re.MULTILINE)
_BEFORE_A_COMMAND = {"then", "do", "else", "if", "elif", "while", "!", "{", "builtin", "command"}
_INLINE = re.compile(r"\S+ (?:-\S+ )*?-\w*c (.*)", re.DOTALL)
_SHELLS = ("/usr/bin/dash", "/usr/bin/bash", "/usr/bin/busybox")
_MAX_LINE = 4096
_MAX_STATEMENTS = 200
_MAX_HERE_DOCUMENTS = 100


def _commands(line: str) -> Iterator[list[str]]:
    words: list[str] = []
    lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|()")
    lexer.whitespace_split = True
    with contextlib.suppress(ValueError):  # A quotation may go on in the next line.
        for word in lexer:
            if word and not word.strip(";&|()"):
                yield words
                words = []
            elif words or word not in _BEFORE_A_COMMAND:
                words.append(word)
    yield words


def statements_in(script: str) -> list[str]:
    """List a script's notable built-ins, whether or not they ran. Comments and quoted text are skipped."""
    if not _WORTH_SPLITTING.search(script):
        return []
    if script.count("<<") <= _MAX_HERE_DOCUMENTS:
        script = _HERE_DOCUMENT.sub("", script)
    lines = [line[:_MAX_LINE] for line in script.split("\n") if _WORTH_SPLITTING.search(line)][:_MAX_STATEMENTS]
    commands = (words for line in lines for words in _commands(line))
    return [" ".join(words) for words in commands if words and _NOTABLE.match(words[0])][:_MAX_STATEMENTS]


def _script_of(event: Event, text_at: Callable[[str], str]) -> str:
    if event.action == "piped":
        return event.details["text"]
    if event.action == "script":
        return text_at(event.subject)
    command = event.details["command"]
    if inline := _INLINE.fullmatch(command):
        return inline[1]
    return next(filter(None, map(text_at, command.split()[1:4])), "")


def note_statements(state: RunState, text_at: Callable[[str], str]) -> None:
    """Log the built-ins of each shell script. `text_at` returns the text of a file by its path in the guest."""
    seen: set[str] = set()
    for event in state.log.done("exec", "script", "piped"):
        if event.process and event.program in _SHELLS and (script := _script_of(event, text_at)) not in seen:
            seen.add(script)
            for statement in statements_in(script):
                event_of = state.log.add(event.time, state.processes.all[event.process - 1], "statement", statement)
                if event_of:
                    event_of.program = event.program  # The shell may since have turned into another program.
