"""Identifying a sample by its content, unless the analyst has chosen a launcher."""

from typing import BinaryIO

from msgspec.structs import replace

from blastcell.intake._identifying.diffs import is_a_diff
from blastcell.intake._identifying.identify import container_type, identify
from blastcell.intake._identifying.scripts import UNIX_SCRIPT_TYPES, as_language
from blastcell.intake._identifying.types import DATA, TEXT
from blastcell.intake._lock_files import is_lock_file
from blastcell.intake._packed import is_packed
from blastcell.intake._readable import sample_read_as
from blastcell.model.code import DIFF
from blastcell.model.intake import LOCK_FILE, Identity, Intake, TakeIn
from blastcell.model.job import AUTO, UNPACK
from blastcell.model.results import gaps
from blastcell.model.results.proofs import Read
from blastcell.model.results.report import Gap
from blastcell.platforms.kinds import KINDS, LANGUAGES, OPENERS


def _as_chosen_script(identity: Identity, data: bytes, launcher: str) -> tuple[Identity, bytes]:
    """Treat a file as a script for the chosen launcher. If it declares another interpreter, that is a gap."""
    chosen, runnable = as_language(data, launcher)
    was_guessed = identity.type in UNIX_SCRIPT_TYPES.values() and not data.startswith(b"#!")
    fits = identity.type in (TEXT, DATA, chosen.type) or was_guessed
    doubts = () if fits else (gaps.OTHER_INTERPRETER.gap(f"Its type is {identity.type}, and {launcher} ran it."),)
    return replace(chosen, type=identity.type, gaps=(*identity.gaps, *doubts)), runnable


def opened_as_another(identity: Identity, launcher: str) -> tuple[Gap, ...]:
    """Return the gap for a file that was opened as another type. A program that is shown as a page has not run."""
    if KINDS[launcher].caveat:  # It is never clean anyway.
        return ()
    return (gaps.OTHER_INTERPRETER.gap(f"Its type is {identity.type}, and {launcher} opened it."),)


def _as_container(identity: Identity) -> Identity:
    """Return the identity of a file that is to be unpacked. Data that its launcher would skip is then no gap."""
    kept = tuple(gap for gap in identity.gaps if gap.kind != gaps.UNREAD_DATA.name)
    return Identity(identity.type, UNPACK, gaps=kept)


def _is_to_be_read_as_a_lock_file(data: bytes, identity: Identity, job: TakeIn) -> bool:
    """Tell whether a sample is a lock file. Inside an archive, a lock file is only text beside its project."""
    is_left_to_us = job.launcher in (AUTO, UNPACK) or job.picks
    may_be_one = identity.type in (TEXT, *UNIX_SCRIPT_TYPES.values()) and not data.startswith(b"#!")
    return is_left_to_us and may_be_one and is_lock_file(data, may_be_damaged=identity.type == TEXT)


def take_in(data: bytes, job: TakeIn, output: BinaryIO) -> Intake:
    """Identify a sample. If it must be adapted to run, the adapted copy is written to `output`."""
    identity, runnable = identify(data, job.name)
    if job.launcher == AUTO and is_a_diff(data):
        return Intake(Identity(DIFF), read=Read("it is a diff"))
    if _is_to_be_read_as_a_lock_file(data, identity, job):
        return Intake(Identity(LOCK_FILE, UNPACK), is_to_open=True)
    is_readable = sample_read_as(identity, job.name) is not None
    if job.launcher == UNPACK or job.picks:
        if container_type(data):
            identity = _as_container(identity)
        elif identity.launcher or not is_readable:
            return Intake(Identity(identity.type, reason="it is not an archive or an e-mail, so it has no members"))
    elif job.launcher in OPENERS:
        doubts = () if is_readable else opened_as_another(identity, job.launcher)
        identity = Identity(identity.type, job.launcher, gaps=(*identity.gaps, *doubts))
    elif job.launcher in LANGUAGES and job.launcher != identity.launcher:
        identity, runnable = _as_chosen_script(identity, data, job.launcher)
    elif job.launcher != AUTO:
        identity = replace(identity, launcher=job.launcher)
    if identity.adaptations:
        output.write(runnable)
    is_recognised = identity.launcher or (is_readable and identity.type not in (TEXT, DATA))
    read = Read(f"its type is {identity.type}") if is_recognised else None
    has_members = identity.launcher == UNPACK or (identity.launcher in KINDS and is_packed(data))
    return Intake(identity, read=read, is_to_open=has_members or is_readable)
