"""Taking a sample in without a guest, to see what would be run and what would block."""

import io
import locale
from typing import NamedTuple

from blastcell.config.settings import Limits
from blastcell.intake._examine import take_in
from blastcell.intake._identifying.identify import identify
from blastcell.intake._unpacking import unpack
from blastcell.model.intake import Identity, Intake, TakeIn
from blastcell.model.job import UNPACK
from blastcell.model.results import gaps
from blastcell.running.members import member_gaps, members_to_run

SCRIPT = b"#!/bin/sh\necho hello\n"


class Reading(NamedTuple):
    """`runs` is the content of each member that would be run, and `blocking` the blocking gaps' messages by kind."""

    intake: Intake
    contents: dict[str, bytes]
    runs: list[bytes]
    blocking: dict[str, str]


def _own_gaps(member, contents):
    """Those that its own analysis would begin with."""
    return identify(contents[member.path], member.name)[0].gaps


def read(data, name="sample", volumes=None, passwords=(), **limits):
    locale.setlocale(locale.LC_CTYPE, "C.UTF-8")  # as in the intake child: libarchive converts names by it
    limits = Limits(**limits)
    output = io.BytesIO()
    intake = (
        Intake(Identity("split archive", UNPACK), is_to_open=True)
        if volumes
        else take_in(data, TakeIn(name), io.BytesIO())
    )
    if intake.is_to_open:
        intake = unpack(intake.identity, {name: data, **(volumes or {})}, passwords, limits, output)
    output.seek(0)
    contents = {member.path: output.read(member.size) for member in intake.members if member.sha256}
    assert len(output.read()) == sum(extract.size for extract in intake.extracts)
    to_run = members_to_run(intake, (), limits)
    found = list(intake.identity.gaps)
    if intake.identity.launcher == UNPACK or (intake.documents and not intake.identity.launcher):
        found += member_gaps(intake, to_run, (), limits)
        found += (gap for one in intake.members if one.path in to_run for gap in _own_gaps(one, contents))
    elif intake.identity.launcher is None:
        found.append(gaps.NOT_RUN.gap())
    blocking = {}
    for gap in found:
        if gap.blocking:
            blocking[gap.kind] = f"{blocking.get(gap.kind, '')} {gap.message}".strip()
    return Reading(intake, contents, [contents[path] for path in to_run], blocking)
