"""The members of an archive or e-mail: storing them, choosing which to run, and saying what is left out."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from blastcell.config._settings import Limits
from blastcell.model._display import one_line
from blastcell.model._errors import ApplianceError
from blastcell.model._intake import Intake
from blastcell.model._report import Gap, Member
from blastcell.store._evidence import Folder
from blastcell.store._folders import Folders

_NAMED = 5


def store_members(folders: Folders, folder: Folder, members: Sequence[Member], content: BinaryIO) -> tuple[Member, ...]:
    """The host names each by its own digest of it."""
    stored = []
    for member in members:
        if member.sha256:
            if {"", ".", ".."} & {*member.name.split("/")} or "\0" in member.path or member.size < 0:
                raise ApplianceError("The intake process gave a member that is not valid.")
            blob, left = folders.writer(folder), member.size
            while chunk := content.read(min(left, 1 << 20)):
                blob.write(chunk)
                left -= len(chunk)
            member = replace(member, sha256=blob.keep())
        stored.append(member)
    return tuple(stored)


def members_to_run(intake: Intake, picked: Sequence[str], limits: Limits) -> tuple[str, ...]:
    if picked:
        return tuple(one.path for one in intake.members if one.path in picked and one.sha256 and one.size)
    runnable = (one.path for one in intake.members if one.state == "runnable" and not intake.stopped)
    return tuple(runnable)[: limits.archive_runs]


def _some(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - _NAMED:,} more" if len(paths) > _NAMED else ""
    return ", ".join(one_line(path, 120) for path in paths[:_NAMED]) + more


def member_gaps(intake: Intake, to_run: Sequence[str], picked: Sequence[str], limits: Limits) -> list[Gap]:
    gaps, left = [], defaultdict[tuple[str, str, bool], list[str]](list)
    if intake.stopped:
        gaps.append(Gap("archive_limit", f"Unpacking stopped: {intake.stopped}.", True))
    over = f"At most {limits.archive_runs} members are run unasked (limits.archive_runs). Pick others and run it again"
    for one in (member for member in intake.members if member.path not in to_run):
        if one.state == "runnable" and not intake.stopped:
            left["member_not_run", "Not picked, so not run" if picked else over, True].append(one.path)
        elif one.state == "unsupported":
            why = f", and {one.reason}" if one.reason else ""
            left["member_not_run", f"Scanned but not run, as its type is {one.type}{why}", True].append(one.path)
        elif one.state == "locked":
            left["locked", "No password opened it, so it is locked, not analysed", True].append(one.path)
        elif one.state in ("refused", "damaged"):  # A link has no content that could have been missed.
            left[f"member_{one.state}", f"{one.state.capitalize()} ({one.reason})", one.type != "link"].append(one.path)
    gaps += (Gap(kind, f"{what}: {_some(paths)}.", blocking) for (kind, what, blocking), paths in left.items())
    if unknown := [path for path in picked if path not in to_run]:
        gaps.append(Gap("member_not_run", f"Picked, but not among what was unpacked: {_some(unknown)}.", True))
    if not to_run and not any(gap.blocking for gap in gaps):
        gaps.append(Gap("not_run", "Nothing in it can be run, so it was only scanned.", True))
    return gaps


def siblings(folder: Folder, path: str) -> tuple[str, dict[str, Path]]:
    """A member's name in its own archive, and that archive's other files by theirs."""
    manifest = folder.manifest()
    members = manifest.members if manifest else ()
    own = next((member for member in members if member.path == path), None)
    if own is None:
        raise ApplianceError("The archive that this member came from is no longer in the store.")
    others = (one for one in members if one.inside == own.inside and one is not own)
    return own.name, {one.name: folder.files / one.sha256 for one in others if one.sha256}
