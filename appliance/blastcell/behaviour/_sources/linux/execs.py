"""What an exec really starts, and what its event says of that."""

import json
import re

from blastcell.behaviour._sources.linux.records import Fields
from blastcell.behaviour._sources.linux.steps import describe_descriptor
from blastcell.behaviour._state.files import Files
from blastcell.behaviour._state.processes import Task
from blastcell.model.display import to_text
from blastcell.model.steps import File

_NOTABLE_VARIABLES = re.compile(rb"(LD_(PRELOAD|AUDIT|LIBRARY_PATH)|HIST\w+|PROMPT_COMMAND|BASH_ENV|(?i:\w+_proxy))=")
_MAX_LISTED_WORDS = 32
_MAX_LISTED_WORD = 2048


def started_program(task: Task, fields: Fields, argv: tuple[str, ...], files: Files) -> tuple[File, tuple[str, ...]]:
    """Return the program that an exec starts, and its arguments. Under an emulator, that is the emulated program."""
    carried = task.runner.carried(argv, fields.text(1), fields.file(3).path) if task.runner else None
    if carried is None:
        return fields.file(0), argv
    path, arguments = carried
    return files.in_any_case(path) if task.is_of_another_system else File(path), arguments


def exec_details(
    task: Task, program: File, parent: str | None, argv: tuple[str, ...], fields: Fields
) -> dict[str, str]:
    details = {"origin": task.origin, "uid": str(task.uid), "deleted": "no" if program.links else "yes"}
    for position, name in enumerate(("stdin", "stdout", "stderr"), 4):
        details[name] = describe_descriptor(fields.get(position))
    details |= {"parent": parent or "none", "folder": task.cwd, "command": " ".join(argv)}
    if any(" " in word for word in argv[:_MAX_LISTED_WORDS]):  # Else the command says as much.
        details["argv"] = json.dumps([word[:_MAX_LISTED_WORD] for word in argv[:_MAX_LISTED_WORDS]])
    if notable := [to_text(entry) for entry in fields.data().split(b"\0") if _NOTABLE_VARIABLES.match(entry)]:
        details["environment"] = " ".join(notable)
    return details
