"""The facts about dormant code and a package's name that rules match. docs/dormant-code.md lists them."""

from collections.abc import Iterator, Sequence

from blastcell.dormant.coverage import Coverage, Sleeper
from blastcell.dormant.sentences import does
from blastcell.dormant.weighing import checks_of, has_trigger, is_theft
from blastcell.model.code import UNKNOWN_TEXT
from blastcell.model.facts import Fact, fact

ACTIONS = (b"dormant ", b"obfuscated ", b"package ", b"imitates ")  # how these facts begin
_MAX_FACTS = 5000


def _of_sleeper(number: int, sleeper: Sleeper) -> Fact:
    operation = sleeper.operation
    subjects = sorted({check.subject for check in checks_of(operation)} | ({"call"} if operation.function else set()))
    return fact(
        "dormant",
        does(operation),
        f"dormant-{number}",
        kind=operation.kind,
        matters=sleeper.matters,
        woken=sleeper.woken_by is not None,
        theft=is_theft(operation),
        trigger=has_trigger(operation),
        hidden=operation.hides_host,
        on=",".join(subjects) or "none",
        host=operation.host.replace(UNKNOWN_TEXT, "") or "none",
        line=str(operation.line),
        file=operation.file,
    )


def _facts(coverage: Coverage, sleepers: Sequence[Sleeper], imitated: str | None) -> Iterator[Fact]:
    reading = coverage.reading
    if reading.package:
        ecosystem, name = reading.package
        yield fact("package", name, "", registry=ecosystem)
        if imitated:
            yield fact("imitates", imitated, "", name=name, registry=ecosystem)
    for one in reading.unreadable[:_MAX_FACTS]:
        yield fact("obfuscated", one.reason, "", line=str(one.line), file=one.file)
    yield from (_of_sleeper(number, sleeper) for number, sleeper in enumerate(sleepers[:_MAX_FACTS]))


def facts_text(coverage: Coverage, sleepers: Sequence[Sleeper], imitated: str | None) -> bytes:
    """Return the facts as one block of lines, or nothing if there are none."""
    lines = b"".join(line for one in _facts(coverage, sleepers, imitated) for line in one.lines())
    return lines + b"\n" if lines else b""
