"""What a shell does within itself, such as setting a trap, makes no system call. So it is read from its script."""

import contextlib
import re
import shlex
from collections.abc import Callable, Iterator

from blastcell.behaviour._replay import Replay
from blastcell.model.evidence import Event
from blastcell.model.linux.trace import SHELLS

_NOTABLE = re.compile(r"(trap|history|unset|set|shopt|ulimit|alias|export|declare|readonly|compgen)$|[A-Z_]+=")
_WORTH_SPLITTING = re.compile(r"\b(trap|history|HIST[A-Z]+|PROMPT_COMMAND|ulimit|alias|compgen|PATH=)")
_HERE_DOCUMENT = re.compile(r"<<-?[ \t]*['\"\\]?(\w+)['\"]?[^\n]*\n(?:.*?\n)??[ \t]*\1$", re.DOTALL | re.MULTILINE)
_BEFORE_A_COMMAND = {"then", "do", "else", "if", "elif", "while", "!", "{", "builtin", "command"}
_INLINE = re.compile(r"\S+ (?:-\S+ )*?-\w*c (.*)", re.DOTALL)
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
    """Whether or not they were reached. Comments, quotations and here-documents hold none."""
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


def note_statements(replay: Replay, text_at: Callable[[str], str]) -> None:
    """`text_at` gives the text of the sample, or of a file that the run wrote, by its path."""
    seen: set[str] = set()
    for event in replay.log.done("exec", "script", "piped"):
        if event.process and event.program in SHELLS and (script := _script_of(event, text_at)) not in seen:
            seen.add(script)
            for statement in statements_in(script):
                event_of = replay.log.add(event.time, replay.processes.all[event.process - 1], "statement", statement)
                if event_of:
                    event_of.program = event.program  # The shell may since have turned into another program.
