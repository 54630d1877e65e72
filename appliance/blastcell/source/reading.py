"""Reading all the code that a sample brings, and listing the sensitive operations in it."""

import gc
import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import BinaryIO

import msgspec
from msgspec.structs import replace

from blastcell.config.settings import Limits
from blastcell.dormant.weighing import matters, waits_for_something
from blastcell.intake.contents import TooLargeError, files_in
from blastcell.model.code import DIFF, Operation, ReadCode, Reading, SourceFile, Unreadable
from blastcell.model.display import some_of
from blastcell.model.results import gaps
from blastcell.model.results.report import Gap
from blastcell.platforms.kinds import KINDS
from blastcell.source import _compiled as compiled
from blastcell.source._collecting import Collected
from blastcell.source._diffs import add_diff
from blastcell.source._flow.interpreter import Interpreter
from blastcell.source._obfuscation import obfuscation_in

_RECURSION_LIMIT = 12_000
_MAX_ROUTINE = 2000
_MAX_KEPT_BYTES = 16 << 20  # of the files that go back with the answer, and again of those that are kept to compare
_ALSO_ARCHIVES = ("jar",)


def _collect(job: ReadCode, load: Callable[[str], bytes], limits: Limits, collected: Collected) -> list[Gap]:
    """Collect the sample's files, and then those others that are no copies of them."""
    found: list[Gap] = []
    if job.sample and job.launcher != DIFF:
        content = load(job.sample)
        collected.add_package_url(content)
        kind = KINDS.get(job.launcher)
        try:
            is_a_package = kind is not None and (kind.is_an_archive or kind.name in _ALSO_ARCHIVES)
            for path, inner in files_in(content, limits.archive_mib << 20) if is_a_package else ():
                collected.add(path, inner)
            if not is_a_package:
                collected.add(job.files[job.sample], content, job.launcher)
        except TooLargeError:
            found.append(gaps.SOURCE_LIMIT.gap("It expands to more than limits.archive_mib."))
    for digest, path in job.files.items():
        if digest != job.sample and digest not in collected.digests:
            collected.add(path, load(digest))
    return found


def _of_programs(programs: Sequence[tuple[str, bytes]], own: str) -> list[Operation]:
    """Read the strings of compiled programs. Only those of the sample itself are paired with each other."""
    found: list[Operation] = []
    for path, content in programs:
        commands = [SourceFile(path, "shell", "", command.encode()) for command in compiled.commands_in(content)]
        strings = compiled.strings_of(content) if commands or path == own else []
        operations = [*compiled.thefts(path, strings)] if path == own else []
        for command in commands:
            interpreter = Interpreter([command], {})
            interpreter.load(command)
            operations += (one for one in interpreter.findings.operations() if one.kind != "contact" and matters(one))
        guard = compiled.guessed_guard(path, strings) if operations else None
        found += (replace(one, line=0, guards=(guard,), start_file=path) for one in operations if guard)
    return found


def _with_hidden_hosts(operations: Sequence[Operation], collected: Collected) -> list[Operation]:
    """Mark the operations whose host's name is nowhere in plain text, so that the program must have built it."""
    by_path = {file.path: file.content for file in collected.sources}

    @cache
    def is_written(host: str, path: str) -> bool:
        site = ".".join(host.split(".")[-2:]).encode()
        everywhere = (by_path.get(path, b""), *by_path.values(), *collected.data.values())
        return any(site in content or site in content.lower() for content in everywhere)

    return [
        replace(one, hides_host=bool(one.host and one.line) and not is_written(one.host, one.file))
        for one in operations
    ]


def _within_limits(operations: Sequence[Operation]) -> list[Operation]:
    """Keep all operations that may matter, and as many others as fit."""
    kept: list[Operation] = []
    others: list[Operation] = []
    for operation in operations:
        may_matter = matters(operation) or (operation.kind == "contact" and waits_for_something(operation))
        (kept if may_matter else others).append(operation)
    return kept + sorted(others, key=lambda one: one.kind == "run")[:_MAX_ROUTINE]


def _first_files(files: Sequence[SourceFile]) -> list[SourceFile]:
    kept = []
    room = _MAX_KEPT_BYTES
    for file in files:
        if len(file.content) <= room:
            room -= len(file.content)
            kept.append(file)
    return kept


def read_code(job: ReadCode, load: Callable[[str], bytes], limits: Limits, kept: BinaryIO | None = None) -> Reading:
    """Read the files of a request, whose content `load` gives. The source is also written to `kept`, for comparing."""
    sys.setrecursionlimit(_RECURSION_LIMIT)
    gc.disable()  # Nearly all that is made lives to the end, and looking for cycles would take most of the time.
    collected = Collected(limits.source_mib << 20)
    unreadable: list[Unreadable] = []
    if job.sample and job.launcher == DIFF:
        unreadable = add_diff(job.files[job.sample], load(job.sample), collected)
    found_gaps = _collect(job, load, limits, collected)
    if collected.left_out:
        found_gaps.append(gaps.SOURCE_LIMIT.gap(f"Left out: {some_of(collected.left_out)}."))

    interpreter = Interpreter(collected.sources, collected.data)
    interpreter.records_everything = job.launcher == DIFF
    for file in collected.sources:
        interpreter.load(file)
    unreadable += filter(None, map(obfuscation_in, collected.sources))
    unreadable += interpreter.findings.unreadable.values()
    own = job.files.get(job.sample or "", "")
    operations = [*interpreter.findings.operations(), *_of_programs(collected.programs, own)]
    operations = _within_limits(_with_hidden_hosts(operations, collected))

    if kept:
        texts = ((file.path, file.content.decode(errors="replace")) for file in _first_files(collected.sources))
        kept.writelines(msgspec.json.encode(pair) + b"\n" for pair in texts)
    named = dict.fromkeys(
        path for one in operations for path in (one.file, one.start_file, *(guard.file for guard in one.guards))
    )
    sources = _first_files([interpreter.files[path] for path in named if path in interpreter.files])
    return Reading(
        operations=tuple(operations),
        unreadable=tuple(unreadable),
        sources={file.path: file for file in sources},
        package=collected.package,
        gaps=tuple(found_gaps),
    )
